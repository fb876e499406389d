"""Reads production logs and rolls them up by week."""
