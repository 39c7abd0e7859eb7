"""Models of tables: ranks, pairs of laws and algebra. Start at `law`, then `ranks` and `pairs`."""
