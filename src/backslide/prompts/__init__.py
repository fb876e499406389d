"""Prompts in the forms in which applications keep them."""
