"""Formulas from the graph, for any state spaces. Start at `steps`."""
