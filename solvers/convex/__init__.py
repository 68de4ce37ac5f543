"""The interior point method for linear and convex quadratic programs."""
