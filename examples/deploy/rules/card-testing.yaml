id: card-testing
description: Three tiny charges, then a large one
key: card
pattern:
  - {begin: probes, where: amount < 2, times: 3}
  - {followedBy: cashout, where: amount >= 100}
within: 10m
skip: skipPastLastEvent
timeouts: false
emit: {lost: cashout.amount}
