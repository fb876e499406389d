"""Fabrication: whether what a reply states was given to the model."""
