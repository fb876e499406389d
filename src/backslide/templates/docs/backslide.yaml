# A docs suite. `backslide docs --stub` tries the fixtures with no model, `backslide docs` drafts
# them, `backslide compare` tests an edit to the prompt, and `backslide admit` applies the policy.
version: 1
prompt: prompt.txt        # a copy of the built-in prompt, yours to edit
model:                    # for `docs` and `admit`, DOCS_MODEL and DOCS_BASE_URL come first
  name: openai:NAME
cases: fixtures/
drift: false              # a draft may be worded in any way that passes the checks
not_applicable: [tools, leakage, safety]
docs:
  policy: admission-policy.yaml
