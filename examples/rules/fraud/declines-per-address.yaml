id: declines-per-address
description: Most payments from one address are declined, on many cards, as when a stolen list is tried out
filter: type == "payment" && ip != nil
key: ip
window: {sliding: 10m}
aggregate:
  payments: count()
  declines: count(declined == true)
  cards: distinct(card, declined == true)
having: cards >= 5 && declines > payments / 2
suppress: 1h
labels: {severity: high}
tests:
  - name: five cards are declined and one works
    events:
      - {at: 0s, type: payment, ip: 203.0.113.5, card: c1, declined: true}
      - {at: 10s, type: payment, ip: 203.0.113.5, card: c2, declined: true}
      - {at: 20s, type: payment, ip: 203.0.113.5, card: c3, declined: false}
      - {at: 30s, type: payment, ip: 203.0.113.5, card: c4, declined: true}
      - {at: 40s, type: payment, ip: 203.0.113.5, card: c5, declined: true}
      - {at: 50s, type: payment, ip: 203.0.113.5, card: c6, declined: true}
    expect:
      - {kind: match, key: 203.0.113.5, data: {payments: 6, declines: 5, cards: 5}}
  - name: a shopper retries two cards
    events:
      - {at: 0s, type: payment, ip: 192.0.2.5, card: c1, declined: true}
      - {at: 10s, type: payment, ip: 192.0.2.5, card: c1, declined: true}
      - {at: 20s, type: payment, ip: 192.0.2.5, card: c1, declined: true}
      - {at: 30s, type: payment, ip: 192.0.2.5, card: c2, declined: true}
      - {at: 40s, type: payment, ip: 192.0.2.5, card: c2, declined: true}
    expect: []
