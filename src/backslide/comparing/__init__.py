"""Tells whether one side is worse than another."""
