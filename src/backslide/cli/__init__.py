"""The command line: a thin front end, one module per command."""
