"""`generate`: a model proposes tests for unguarded instructions, and Backslide proves them."""
