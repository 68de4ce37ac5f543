"""The `copt` command: options, tables and progress. No mathematics."""
