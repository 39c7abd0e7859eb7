"""Weights along a checked formula, and the working regressions that they are made of."""
