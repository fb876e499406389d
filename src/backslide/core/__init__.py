"""Frozen types, errors and the helpers that every layer shares."""
