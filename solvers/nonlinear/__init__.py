"""Local methods for nonlinear programs, and the check of what they find."""
