"""Users' tables of data: read from files and frames, and matched to a model."""
