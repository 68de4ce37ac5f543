"""Readers and writers of the standard file formats."""
