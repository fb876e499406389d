"""SQLite: replies and runs."""
