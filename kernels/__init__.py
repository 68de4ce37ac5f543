"""Every compiled loop: arrays in, status out. Importing this package does not import Numba."""
