"""The one extractor of figures, and the one comparison of them, by type and value."""

from backslide.text.figures.known import Known, same
from backslide.text.figures.scan import figures, scan
from backslide.text.figures.types import Day, Figure, Kind, Money

__all__ = ["Day", "Figure", "Kind", "Known", "Money", "figures", "same", "scan"]
