"""`python -m copt.cli` is the `copt` command."""

from copt.cli.main import main

main(prog_name="copt")
