"""A model with families in sympy: its domain, densities, and the equations that data give."""
