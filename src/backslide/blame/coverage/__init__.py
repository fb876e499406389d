"""Whether the suite would notice if an instruction of the prompt were lost."""
