"""What checks and the engine ask of the outside, stored and budgeted alike."""
