"""Translates a promptfoo config into our suite, cases, targets and checks."""
