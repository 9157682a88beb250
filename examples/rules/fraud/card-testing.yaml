id: card-testing
description: Three or more tiny charges on a card, then a large one
filter: type == "payment"
key: card
pattern:
  - begin: probes
    where: amount < 2
    timesOrMore: 3
    greedy: true
  - followedBy: cashout
    where: amount >= 100
within: 10m
skip: skipPastLastEvent
timeouts: false
message: "Card {{key}} was charged {{cashout.amount}} after {{len(probes)}} tiny charges"
labels: {severity: high}
emit:
  probes: len(probes)
  lost: cashout.amount
tests:
  - name: three probes and a cash-out
    events:
      - {at: 0s, type: payment, card: c1, amount: 0.5}
      - {at: 20s, type: payment, card: c1, amount: 1}
      - {at: 45s, type: payment, card: c1, amount: 0.75}
      - {at: 2m, type: payment, card: c1, amount: 899}
    expect:
      - {kind: match, key: c1, data: {probes: 3, lost: 899}}
  - name: the third probe is on another card
    events:
      - {at: 0s, type: payment, card: c1, amount: 0.5}
      - {at: 20s, type: payment, card: c1, amount: 1}
      - {at: 45s, type: payment, card: c2, amount: 0.75}
      - {at: 2m, type: payment, card: c1, amount: 899}
    expect: []
