"""Model-drafted documentation: fixtures, their checks, the sandbox and admission."""
