id: structuring
description: Cash is split into deposits that each stay just under the reporting threshold of 10,000
filter: type == "deposit" && channel == "cash" && amount >= 8000 && amount < 10000
key: account
window: {sliding: 3d}
aggregate:
  deposits: count()
  total: sum(amount)
  branches: distinct(branch)
having: deposits >= 3
suppress: 3d
labels: {severity: medium}
tests:
  - name: three deposits in two days, and a fourth that is not reported again
    events:
      - {at: 0s, type: deposit, channel: cash, account: a1, branch: north, amount: 9500}
      - {at: 1d, type: deposit, channel: cash, account: a1, branch: south, amount: 9900}
      - {at: 2d, type: deposit, channel: cash, account: a1, branch: north, amount: 9200.50}
      - {at: 2d4h, type: deposit, channel: cash, account: a1, branch: east, amount: 9000}
    expect:
      - {kind: match, key: a1, time: 2d, data: {deposits: 3, total: 28600.50, branches: 2}}
  - name: the first has left the window when the third comes
    events:
      - {at: 0s, type: deposit, channel: cash, account: a1, branch: north, amount: 9500}
      - {at: 1d, type: deposit, channel: cash, account: a1, branch: south, amount: 9900}
      - {at: 3d, type: deposit, channel: cash, account: a1, branch: north, amount: 9200}
    expect: []
