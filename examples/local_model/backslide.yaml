model: python:desk:answer
cases: cases.yaml
