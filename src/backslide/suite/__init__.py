"""The suite file, and the two sides that a comparison loads from it."""
