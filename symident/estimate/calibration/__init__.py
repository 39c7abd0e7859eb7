"""Response probabilities that solve moment equations: the method `gmm`."""
