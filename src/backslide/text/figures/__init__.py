"""Finds the figures of a text, each with its type and value."""

from backslide.text.figures.scan import scan
from backslide.text.figures.types import Day, Figure, Kind, Sense

__all__ = ["Day", "Figure", "Kind", "Sense", "scan"]
