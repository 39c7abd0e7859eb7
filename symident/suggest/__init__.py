"""What would identify a query: changes to the model, and tables of verdicts by level count."""
