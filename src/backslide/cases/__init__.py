"""Case files, datasets and logs, read as cases."""
