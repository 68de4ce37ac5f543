"""The loops of the interior point method for linear and quadratic programs."""
