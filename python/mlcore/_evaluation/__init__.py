"""Choosing the rows that validate a model."""
