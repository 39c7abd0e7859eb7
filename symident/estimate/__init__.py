"""Estimators, and simulation from a model."""
