"""What the user wrote: the suite file, cases, prompts and git refs."""
