"""`adapt`: the fewest lines that get a change back to green, and the proof that they do."""
