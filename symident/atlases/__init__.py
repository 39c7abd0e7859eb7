"""The atlas: a verdict on every small missingness graph."""
