"""Recheck every claim of a result, without the code that made it.

The checker shares the model's reader, plain arithmetic and the certificates' types with the
engines, and nothing else. Start at `claims.recheck`.
"""
