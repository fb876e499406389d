- query: I was charged twice.
  expect: {contains: billing}
