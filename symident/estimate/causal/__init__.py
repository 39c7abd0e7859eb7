"""Effects and formulas over several samples, by weights, by regressions or by both."""
