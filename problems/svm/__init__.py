"""The data that support vector machines learn from."""
