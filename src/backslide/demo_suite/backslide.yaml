version: 1
prompt: prompts/support.txt
model:
  name: local:HuggingFaceTB/SmolLM2-360M-Instruct
  params: {temperature: 0, max_tokens: 80}
cases: cases/
concurrency: 2
expect:
  schema:
    type: object
    required: [intent, reply]
