"""The range of a query over all laws of a categorical model that fit a table."""
