"""Regression tests for prompts."""
