# A thief who does not know a card's balance asks for less and less until it works. The rows of a SQL pattern are
# consecutive, so the inner query leaves out all but withdrawals. The pattern ends in a single row and not in a loop, so
# the match comes out at once. A match skips past its last row, so a long run of declines is one alert.
id: limit-probing
description: Three or more declined withdrawals of falling amounts, then a smaller one that is paid
sql: |
  SELECT * FROM (SELECT * FROM events WHERE type = 'withdrawal')
  MATCH_RECOGNIZE (
    PARTITION BY card ORDER BY ts
    MEASURES top.amount AS asked, paid.amount AS paid, COUNT(lower.*) + 1 AS declines
    PATTERN (top lower{2,} paid) WITHIN INTERVAL '15' MINUTE
    DEFINE
      top AS declined,
      lower AS declined AND amount < PREV(amount),
      paid AS NOT declined AND amount < PREV(amount))
message: "Card {{card}} paid out {{paid}} after {{declines}} declines"
labels: {severity: high}
tests:
  - name: from 1,000 down to 200
    events:
      - {at: 0s, type: withdrawal, card: c1, amount: 1000, declined: true}
      - {at: 1m, type: withdrawal, card: c1, amount: 800, declined: true}
      - {at: 90s, type: balance_inquiry, card: c1}
      - {at: 2m, type: withdrawal, card: c1, amount: 600, declined: true}
      - {at: 3m, type: withdrawal, card: c1, amount: 400, declined: true}
      - {at: 4m, type: withdrawal, card: c1, amount: 200, declined: false}
    expect:
      - {kind: match, key: c1, time: 4m, data: {asked: 1000, paid: 200, declines: 4}}
  - name: the owner mistypes the PIN, and asks for the same each time
    events:
      - {at: 0s, type: withdrawal, card: c1, amount: 200, declined: true}
      - {at: 1m, type: withdrawal, card: c1, amount: 200, declined: true}
      - {at: 2m, type: withdrawal, card: c1, amount: 200, declined: true}
      - {at: 3m, type: withdrawal, card: c1, amount: 200, declined: false}
    expect: []
