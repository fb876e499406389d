"""The difference between two versions as edits, any of which can be applied or reverted."""
