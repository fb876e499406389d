"""The user's own code: its files on each side, and the workers that run it."""
