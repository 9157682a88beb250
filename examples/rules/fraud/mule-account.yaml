id: mule-account
description: A large transfer into an account, and most of it out again to someone else within the hour
filter: type == "transfer"
# The account is the receiver of one transfer and the sender of the other, so each step has its own key.
pattern:
  - begin: inflow
    key: to
    where: amount >= 5000
  - followedBy: outflow
    key: from
    where: amount >= 0.9 * inflow.amount && to != inflow.from
within: 1h
timeouts: false
labels: {severity: high}
emit:
  received: inflow.amount
  sent: outflow.amount
  to: outflow.to
tests:
  - name: the money passes through
    events:
      - {at: 0s, type: transfer, from: victim, to: mule, amount: 8000}
      - {at: 20m, type: transfer, from: mule, to: abroad, amount: 7600}
    expect:
      - {kind: match, key: mule, data: {received: 8000, sent: 7600, to: abroad}}
  - name: a mistaken transfer is sent back
    events:
      - {at: 0s, type: transfer, from: ann, to: bob, amount: 8000}
      - {at: 20m, type: transfer, from: bob, to: ann, amount: 8000}
    expect: []
