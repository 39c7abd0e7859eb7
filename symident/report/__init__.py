"""The words and pictures that answers share: a verdict, its evidence, and a model's graph."""
