"""Finds what two replies say differently. `analysis/drift.py` is the way in."""
