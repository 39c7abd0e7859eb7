"""Arithmetic with no statistics in it."""
