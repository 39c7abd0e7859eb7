"""Rules that read the graph alone, and so hold for any state spaces."""
