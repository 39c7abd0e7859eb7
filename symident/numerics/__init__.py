"""Floating point with no statistics in it: one optimiser, one differentiator, one quadrature."""
