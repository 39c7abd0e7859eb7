"""Recheck evidence in exact arithmetic. Nothing here imports the engines that found it."""
