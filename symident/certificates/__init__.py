"""What a verdict carries for the checker and for its proof: plain data, and no mathematics."""
