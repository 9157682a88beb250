id: spend
key: user
feature: {over: 30d, every: 1d}
aggregate: {n: count(), mean: avg(amount)}
---
id: brute-force
filter: type == "login"
key: user
fields:
  known: feature("spend").n
  usual: feature("spend").mean
pattern:
  - begin: fails
    where: ok == false
    times: 3
    consecutive: true
  - next: success
    where: ok == true
within: 60s
skip: skipPastLastEvent
timeouts: false
