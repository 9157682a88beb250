id: card-spend
description: What each card has paid in the last 30 days
filter: type == "payment"
key: card
feature: {over: 30d, every: 1d}
aggregate:
  payments: count()
  mean: avg(amount)
  spread: stddev(amount)
tests:
  - name: each card has its own mean
    events:
      - {at: 0s, type: payment, card: c1, amount: 10}
      - {at: 1d, type: payment, card: c1, amount: 20}
      - {at: 2d, type: payment, card: c1, amount: 30}
      - {at: 2d, type: payment, card: c2, amount: 500}
    expect:
      - {key: c1, values: {payments: 3, mean: 20, spread: 10}}
      - {key: c2, values: {payments: 1, mean: 500, spread: null}}
  - name: a payment is forgotten after 30 days
    events:
      - {at: 0s, type: payment, card: c1, amount: 10}
    end: 31d
    expect:
      - {key: c1, values: {payments: 0, mean: null}}
---
id: spend-spike
description: A payment of over ten times the card's usual amount, and far outside its usual spread
filter: type == "payment"
key: card
fields:
  usual: feature("card-spend").mean # of the payments before this one
pattern:
  - begin: payment
    where: >-
      amount >= 200 && feature("card-spend").payments >= 8
      && amount > 10 * usual && amount > usual + 4 * feature("card-spend").spread
labels: {severity: high}
emit:
  amount: payment.amount
  usual: round(payment.usual)
tests:
  - name: eight coffees and a television
    events:
      - {at: 0d, type: payment, card: c1, amount: 4}
      - {at: 1d, type: payment, card: c1, amount: 6}
      - {at: 2d, type: payment, card: c1, amount: 4}
      - {at: 3d, type: payment, card: c1, amount: 6}
      - {at: 4d, type: payment, card: c1, amount: 4}
      - {at: 5d, type: payment, card: c1, amount: 6}
      - {at: 6d, type: payment, card: c1, amount: 4}
      - {at: 7d, type: payment, card: c1, amount: 6}
      - {at: 8d, type: payment, card: c1, amount: 900}
    expect:
      - {kind: match, key: c1, data: {amount: 900, usual: 5}}
  - name: too little is known of a new card
    events:
      - {at: 0d, type: payment, card: c1, amount: 4}
      - {at: 1d, type: payment, card: c1, amount: 6}
      - {at: 2d, type: payment, card: c1, amount: 900}
    expect: []
