"""The checks, one module per failure mode, and their registry."""
