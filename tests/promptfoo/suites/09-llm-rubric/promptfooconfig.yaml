description: Model-graded assertions; the scripted judge obeys NEEDS and SAY
prompts: ['Plant {{crop}} today.']
providers: [openai:chat:plain]
defaultTest:
  vars: {crop: kohlrabi}
  options: {provider: 'openai:chat:judge'}
tests:
  - description: verdicts
    assert:
      - {type: llm-rubric, value: 'NEEDS({{crop}})'}
      - {type: llm-rubric, value: 'NEEDS(salsify)'}
      - {type: not-llm-rubric, value: 'NEEDS(salsify)'}
  - description: scores and thresholds
    assert:
      - {type: llm-rubric, value: 'SAY<<{"pass": true, "score": 0, "reason": "r"}>>'}
      - {type: llm-rubric, value: 'SAY<<{"pass": true, "score": 0.6, "reason": "r"}>>', threshold: 0.7}
      - {type: llm-rubric, value: 'SAY<<{"pass": false, "score": 0.9, "reason": "r"}>>', threshold: 0.7}
      - {type: llm-rubric, value: 'SAY<<{"score": 0.2}>>'}
      - {type: llm-rubric, value: 'SAY<<Verdict: {"pass": "yes"} and no more>>'}
  - description: a judge that cannot be read
    assert:
      - {type: llm-rubric, value: 'SAY<<looks fine>>'}
      - {type: not-llm-rubric, value: 'SAY<<looks fine>>'}
  - description: a judge for one assertion
    assert:
      - type: llm-rubric
        value: NEEDS(kohlrabi)
        provider: {id: 'openai:chat:second-judge', config: {temperature: 0.3}}
  - description: a grading prompt of one's own
    options:
      rubricPrompt: 'Rule: {{rubric}} / Reply: {{output}}'
    assert: [{type: llm-rubric, value: NEEDS(kohlrabi)}]
  - description: g-eval and closed QA
    assert:
      - {type: g-eval, value: 'SAY<<{"steps": ["read it"], "score": 8, "reason": "r"}>>'}
      - {type: g-eval, value: 'SAY<<{"steps": ["read it"], "score": 6, "reason": "r"}>>'}
      - {type: model-graded-closedqa, value: 'SAY<<Y>>'}
      - {type: model-graded-closedqa, value: 'SAY<<N>>'}
  - description: judges of other kinds
    assert:
      - {type: llm-rubric, value: NEEDS(kohlrabi), provider: {id: 'anthropic:messages:claude-haiku-4-5', config: {apiKey: mock}}}
      - {type: llm-rubric, value: Mentions a day., provider: 'file://judge.mjs'}
