id: refund-abuse
description: In thirty days a card gets three or more refunds, for most of what it spent
filter: type in ["payment", "refund"] && !declined
key: card
window: {sliding: 30d}
aggregate:
  refunds: count(type == "refund")
  refunded: sum(amount, type == "refund")
  spent: sum(amount, type == "payment")
having: refunds >= 3 && refunded >= 500 && refunded > 0.8 * spent
suppress: 30d
labels: {severity: medium}
tests:
  - name: everything goes back
    events:
      - {at: 0s, type: payment, card: c1, amount: 199.90}
      - {at: 2d, type: refund, card: c1, amount: 199.90}
      - {at: 6d, type: payment, card: c1, amount: 420}
      - {at: 9d, type: refund, card: c1, amount: 300}
      - {at: 12d, type: refund, card: c1, amount: 120}
    expect:
      - {kind: match, key: c1, data: {refunds: 3, refunded: 619.90, spent: 619.90}}
  - name: a good customer keeps half
    events:
      - {at: 0s, type: payment, card: c1, amount: 820}
      - {at: 2d, type: refund, card: c1, amount: 199.90}
      - {at: 6d, type: payment, card: c1, amount: 420}
      - {at: 9d, type: refund, card: c1, amount: 300}
      - {at: 12d, type: refund, card: c1, amount: 120}
    expect: []
