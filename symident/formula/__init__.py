"""Formulas: steps that lead from the observed law to a query, their wording and their check."""
