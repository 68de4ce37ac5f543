"""Benchmarks of copt beside other solvers: `python -m bench --help`."""
