"""A report for a pull-request comment or a step summary."""
