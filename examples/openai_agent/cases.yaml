- query: Please refund ORD-1042.
  expect:
    calls: {in_order: [find_order, refund]}
- query: Where is ORD-1042?
  expect:
    calls: {include: [find_order], never: [refund]}
