"""Finds the edits that cause a comparison's regressions."""
