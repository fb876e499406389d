model: command:node adapter.mjs
# To test a deployment instead:
# model:
#   name: http://localhost:3000/chat
#   body: {message: "{{ query }}"}
#   output: answer.text
cases: cases.yaml
expect:
  json: true
