version: 1
prompt: prompt.txt
model: &model {name: "python:sample_app:answer", version: "1"}
judge: {model: *model}
cases: cases.yaml
cache_days: 100000
drift: false
expect:
  never_say: Globex
  rubric: {levels: {1: cold, 2: plain, 3: warm}}
