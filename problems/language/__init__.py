"""The problem file: its YAML, its expressions, and their lowering to the model."""
