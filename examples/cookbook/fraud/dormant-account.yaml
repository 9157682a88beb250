# A feature holds what came before the event at hand, so it gives the time of the previous transfer. An account that it
# has never seen gives nil and is not reported. So new accounts are quiet, `over` must be far longer than the silence,
# and nothing is found until cepd has seen half a year of events. Logins are no activity, because a thief logs in first.
# A thief may also try a small amount first, so the rule adds up the whole first day.
id: account-activity
description: When each account last sent money
filter: type == "transfer"
key: account
feature: {over: 730d, every: 30d}
aggregate:
  latest: last(_time)
tests:
  - name: a login is no activity
    events:
      - {at: 1d, type: transfer, account: a1, amount: 20}
      - {at: 2d, type: login, account: a1}
    expect:
      - {key: a1, values: {latest: 1d}}
---
id: dormant-account
description: An account that has sent nothing for half a year sends 1,000 or more in a day
filter: type == "transfer"
key: account
fields:
  idle: _time - feature("account-activity").latest
pattern:
  - begin: waking
    where: idle > duration("180d")
  - followedBy: more
    oneOrMore: true
    optional: true
within: 1d
having: waking.amount + sum(more, .amount) >= 1000
suppress: 1d
timeouts: false
message: "Account {{key}} is sending money after {{round(waking.idle.Hours() / 24)}} days"
labels: {severity: high}
tests:
  - name: one large transfer, and a second that is not reported again
    events:
      - {at: 0d, type: transfer, account: a1, amount: 20}
      - {at: 199d, type: login, account: a1}
      - {at: 200d, type: transfer, account: a1, amount: 4000}
      - {at: 200d1h, type: transfer, account: a1, amount: 4000}
    expect:
      - {kind: match, key: a1, time: 200d, message: Account a1 is sending money after 200 days}
  - name: a small transfer comes first
    events:
      - {at: 0d, type: transfer, account: a1, amount: 20}
      - {at: 200d, type: transfer, account: a1, amount: 1}
      - {at: 200d1h, type: transfer, account: a1, amount: 4000}
    expect:
      - {kind: match, key: a1, time: 200d1h}
  - name: the first transfer of a new account
    events:
      - {at: 200d, type: transfer, account: a2, amount: 4000}
    expect: []
  - name: a quarterly payment
    events:
      - {at: 0d, type: transfer, account: a1, amount: 4000}
      - {at: 91d, type: transfer, account: a1, amount: 4000}
    expect: []
