"""Whether a saved result's verdict follows, and whether its other claims are true."""
