"""Worked problems, one folder each, that `copt example` writes out."""
