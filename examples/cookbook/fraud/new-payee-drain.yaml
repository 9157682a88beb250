# A scammer has the victim pay in parts, each under the limit for one transfer, so the rule adds them up. With the payee
# in the key, the rent does not count. The loop is not greedy: each transfer is a match for `having` to test, so the
# alert comes with the one that reaches the sum, and `suppress` holds back those after it.
id: new-payee-drain
description: A payee gets 5,000 or more within a day of being added
filter: type in ["payee_added", "transfer"]
key: [account, payee]
pattern:
  - begin: added
    where: type == "payee_added"
  - followedBy: transfers
    where: type == "transfer"
    oneOrMore: true
within: 1d
having: sum(transfers, .amount) >= 5000
suppress: 1d
timeouts: false
labels: {severity: high}
emit:
  total: sum(transfers, .amount)
  transfers: len(transfers)
tests:
  - name: the third part reaches the sum, and the fourth is not reported again
    events:
      - {at: 0s, type: payee_added, account: a1, payee: p9}
      - {at: 5m, type: transfer, account: a1, payee: p9, amount: 1900}
      - {at: 9m, type: transfer, account: a1, payee: p9, amount: 1900}
      - {at: 15m, type: transfer, account: a1, payee: p9, amount: 1900}
      - {at: 20m, type: transfer, account: a1, payee: p9, amount: 1900}
    expect:
      - {kind: match, key: [a1, p9], time: 15m, data: {total: 5700, transfers: 3}}
  - name: the large transfer goes to an old payee
    events:
      - {at: 0s, type: payee_added, account: a1, payee: p9}
      - {at: 5m, type: transfer, account: a1, payee: p9, amount: 50}
      - {at: 9m, type: transfer, account: a1, payee: landlord, amount: 6000}
    expect: []
