# The day is the customer's calendar day, so the window has a zone. `trigger: event` reports the withdrawal that crosses
# the limit, once a day, and does not wait for midnight. A tier that the table lacks gets the lowest limit: without `??`
# the comparison would be false, and those accounts would have no limit at all.
list: daily-limits
description: What each tier may withdraw in a day
values: {basic: 500, gold: 2000}
---
id: daily-limit
description: An account withdraws more in one day than its tier allows
filter: type == "withdrawal"
key: account
window: {tumbling: 1d, zone: America/New_York, trigger: event}
aggregate:
  total: sum(amount)
  tier: last(tier)
having: total > (lookup("daily-limits", tier) ?? 500)
message: "Account {{key}} has withdrawn {{total}} today"
labels: {severity: medium}
tests:
  - name: the second withdrawal crosses the limit, and the third is not reported again
    events:
      - {at: 14h, type: withdrawal, account: a1, tier: basic, amount: 300}
      - {at: 15h, type: withdrawal, account: a1, tier: basic, amount: 300}
      - {at: 16h, type: withdrawal, account: a1, tier: basic, amount: 300}
    expect:
      - {kind: match, key: a1, time: 15h, data: {total: 600}}
  - name: a tier that is not in the table
    events:
      - {at: 14h, type: withdrawal, account: a1, tier: student, amount: 600}
    expect:
      - {kind: match, key: a1}
  - name: a gold account may take more
    events:
      - {at: 14h, type: withdrawal, account: a1, tier: gold, amount: 2000}
    expect: []
  - name: midnight in New York lies between the two
    events:
      - {at: 4h59m, type: withdrawal, account: a1, tier: basic, amount: 300}
      - {at: 5h, type: withdrawal, account: a1, tier: basic, amount: 300}
    expect: []
