"""A sparse LU with updates, and the pivoting of crossover, the simplex method and ranging."""
