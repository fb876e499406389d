"""Pages that work offline: one run's report, and what it shares with the site."""
