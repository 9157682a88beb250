id: refund-cycling
description: Three purchases at one merchant, each refunded in full straight away
filter: type in ["payment", "refund"]
key: [card, merchant]
pattern:
  - begin:
      - begin: purchases
        where: type == "payment"
      - next: refunds
        where: type == "refund" && amount == purchases[-1].amount
    times: 3
    consecutive: true
within: 1h
skip: skipPastLastEvent
timeouts: false
having: sum(refunds, .amount) >= 500
labels: {severity: medium}
emit:
  refunded: sum(refunds, .amount)
