"""Models with families. Start at `densities`, then `solutions` or `family_motions`."""
