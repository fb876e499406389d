- query: How long do I have to return a lamp?
  expect: {contains: 30 days}
- query: What does shipping cost?
  expect: {contains: $4.90}
