# All that two charges must share is in the key, so the pattern compares almost nothing and a busy merchant stays cheap.
# The ids must differ, or a message that was delivered twice would look like a second charge. `next` pairs each charge
# with the one after it, so there is one match for each charge to refund, and a void in between ends the attempt.
id: double-charge
description: A card is charged the same amount by the same merchant twice within two minutes
filter: type in ["charge", "void"]
key: [card, merchant, amount]
pattern:
  - begin: first
    where: type == "charge"
  - next: second
    where: type == "charge" && id != first.id
within: 2m
timeouts: false
message: "Charge {{second.id}} repeats {{first.id}}"
labels: {severity: low}
emit: {refund: second.id, amount: second.amount}
tests:
  - name: three charges are two too many
    events:
      - {at: 0s, type: charge, id: ch1, card: c1, merchant: m1, amount: 49.90}
      - {at: 4s, type: charge, id: ch2, card: c1, merchant: m1, amount: 49.90}
      - {at: 9s, type: charge, id: ch3, card: c1, merchant: m1, amount: 49.90}
    expect:
      - {kind: match, data: {refund: ch2, amount: 49.90}}
      - {kind: match, data: {refund: ch3}}
  - name: one charge is delivered twice
    events:
      - {at: 0s, type: charge, id: ch1, card: c1, merchant: m1, amount: 49.90}
      - {at: 0s, type: charge, id: ch1, card: c1, merchant: m1, amount: 49.90}
    expect: []
  - name: the till voids the first and tries again
    events:
      - {at: 0s, type: charge, id: ch1, card: c1, merchant: m1, amount: 49.90}
      - {at: 20s, type: void, id: ch1, card: c1, merchant: m1, amount: 49.90}
      - {at: 40s, type: charge, id: ch2, card: c1, merchant: m1, amount: 49.90}
    expect: []
