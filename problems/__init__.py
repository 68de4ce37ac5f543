"""The model, and the readers that turn files and tables into it."""
