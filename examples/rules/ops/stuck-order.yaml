id: stuck-order
description: The warehouse has not taken a paid order within half an hour
filter: type == "order"
key: order
pattern:
  - begin: paid
    where: stage == "paid"
  - followedBy: moved
    where: stage in ["picked", "cancelled"]
within: 30m
alertOn: timeout
resolve: stage in ["picked", "cancelled"]
message: "Order {{key}} of {{paid.user}} is paid, but has not been picked"
labels: {severity: medium}
emit:
  user: paid.user
  amount: paid.amount
tests:
  - name: picked after two hours
    events:
      - {at: 0s, type: order, order: o1, stage: paid, user: ann, amount: 80}
      - {at: 2h, type: order, order: o1, stage: picked}
    expect:
      - {kind: match, key: o1, time: 30m, data: {user: ann, amount: 80}}
      - {kind: resolved, key: o1, time: 2h, reason: recovered}
  - name: picked with a minute to spare
    events:
      - {at: 0s, type: order, order: o1, stage: paid, user: ann, amount: 80}
      - {at: 29m, type: order, order: o1, stage: picked}
    expect: []
