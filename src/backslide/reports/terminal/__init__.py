"""Results on one screen."""
