"""Turns checked replies into decisions."""
