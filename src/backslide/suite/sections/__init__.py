"""The sections of the suite file, one module each."""
