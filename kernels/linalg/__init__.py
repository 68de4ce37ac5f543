"""Orderings, factorizations and products."""
