"""The range of a query over all laws of a model that fit a table, with a confidence interval."""
