"""The commands that look at one version: run, check, variance and judge."""
