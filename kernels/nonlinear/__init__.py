"""The iterations of the methods for nonlinear programs."""
