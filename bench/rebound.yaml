id: rebound
key: user
pattern:
  - begin: top
    where: amount > 500
  - next: low
    where: amount < 100
    oneOrMore: true
    consecutive: true
    greedy: true
  - next: high
    where: amount > 500
within: 60s
skip: skipPastLastEvent
timeouts: false
emit:
  top_amount: top.amount
  bottom: low[-1].amount
  after_it: high.amount
