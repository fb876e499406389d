model: python:adapter:answer
cases: cases.yaml
