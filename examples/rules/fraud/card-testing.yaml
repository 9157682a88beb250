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
labels: {severity: high}
emit:
  probes: len(probes)
  lost: cashout.amount
