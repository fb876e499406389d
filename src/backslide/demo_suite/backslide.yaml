version: 1
prompt: prompts/after.txt
model:
  name: local:HuggingFaceTB/SmolLM2-360M-Instruct
  params: {temperature: 0, max_tokens: 40}
cases: cases/
concurrency: 2
drift: false  # It would need a second model to be downloaded.
not_applicable: [instruction, tools, accuracy, safety]
expect:
  schema:
    type: object
    required: [item, city]
