"""The observed-law map of a categorical model, and the quantities computed from its tables."""
