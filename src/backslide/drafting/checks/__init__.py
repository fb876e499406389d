"""The checks of a drafted document."""
