"""The papers' appendices, or a model's own, recomputed; and an audit of what was printed."""
