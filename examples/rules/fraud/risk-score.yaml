list: risk-points
description: What a match of each rule adds to a user's score
values: {new-device: 30, new-address: 30, large-order: 40, account-takeover: 80}
---
id: new-address
description: A user changes the delivery address, which is too common to report
filter: type == "address_change"
key: user
pattern: [{begin: change}]
suppress: 1d
report: false
tests:
  - name: two changes count once
    events:
      - {at: 0s, type: address_change, user: ann}
      - {at: 1m, type: address_change, user: ann}
    expect: [{kind: match, key: ann}]
  - name: a login is no change
    events: [{at: 0s, type: login, user: ann}]
    expect: []
---
id: large-order
description: A user pays for an order of 1,000 or more, which is too common to report
filter: type == "order" && stage == "paid"
key: user
pattern: [{begin: paid, where: amount >= 1000}]
suppress: 1d
report: false
tests:
  - name: a large order
    events: [{at: 0s, type: order, stage: paid, user: ann, amount: 1000}]
    expect: [{kind: match, key: ann}]
  - name: a smaller one
    events: [{at: 0s, type: order, stage: paid, user: ann, amount: 999}]
    expect: []
---
id: risk-score
description: Several signals on one user add up to 100 points within a day
# This rule's events are the matches of those rules, and each has the user as its key.
from: [new-device, new-address, large-order, account-takeover]
key: key
window: {sliding: 1d}
aggregate:
  score: sum(lookup("risk-points", rule))
  signals: set(rule)
having: score >= 100
suppress: 1d
labels: {severity: critical}
tests:
  - name: a new device, a new address and a large order
    events:
      - {at: 0d, type: login, user: ann, device: laptop, ok: true}
      - {at: 1d, type: login, user: ann, device: laptop, ok: true}
      - {at: 2d, type: login, user: ann, device: laptop, ok: true}
      - {at: 3d, type: login, user: ann, device: phone, ok: true}
      - {at: 3d5m, type: address_change, user: ann}
      - {at: 3d9m, type: order, stage: paid, user: ann, amount: 2400}
    expect:
      - {kind: match, key: ann, time: 3d9m, data: {score: 100}}
  - name: a user moves house, and orders a sofa from her own laptop
    events:
      - {at: 0s, type: login, user: ann, device: laptop, ok: true}
      - {at: 5m, type: address_change, user: ann}
      - {at: 9m, type: order, stage: paid, user: ann, amount: 2400}
    expect: []
