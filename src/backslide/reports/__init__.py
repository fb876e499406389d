"""Renders results, and never decides."""
