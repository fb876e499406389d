model: python:adapter:answer
cases: cases.yaml
expect:
  cites: true
