"""The derivative engine: one tape of batched operations, run by kernels that are compiled once."""
