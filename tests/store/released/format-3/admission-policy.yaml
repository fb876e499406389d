# Which models may write the first draft of which class of docs. Commit this before you look at
# any scores: `backslide admit` says so if it changes afterwards.
version: 1
max_age_days: 90
classes:
  api-reference:
    owner: docs-team
    blocking: [must_claim, must_not_claim, pinned_blocks, symbols, unstamped_numbers,
               allowed_sections, executable]
    pass_rate: 1.0
    min_fixtures: 2       # enough for an example; ask for more of a real class
  security:
    owner: security-team
    human_only: true      # the default for security and compliance
