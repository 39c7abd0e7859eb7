"""The model language: graphs, variables, queries and their grammars."""
