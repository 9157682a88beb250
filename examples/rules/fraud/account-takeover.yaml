id: account-takeover
description: Failed logins, one that succeeds, and a new password with no second factor in between
filter: type in ["login", "second_factor", "password_change"]
key: user
pattern:
  - begin: failures
    where: type == "login" && ok == false
    timesOrMore: 3
    greedy: true
  - followedBy: entry
    where: type == "login" && ok == true
  - notFollowedBy: verified
    where: type == "second_factor"
  - followedBy: change
    where: type == "password_change" && ip == entry.ip
within: 15m
skip: skipPastLastEvent
timeouts: false
labels: {severity: critical}
emit:
  failures: len(failures)
  ip: entry.ip
tests:
  - name: a guessed password is changed
    events:
      - {at: 0s, type: login, user: ann, ip: 203.0.113.7, ok: false}
      - {at: 5s, type: login, user: ann, ip: 203.0.113.7, ok: false}
      - {at: 9s, type: login, user: ann, ip: 203.0.113.7, ok: false}
      - {at: 15s, type: login, user: ann, ip: 203.0.113.7, ok: true}
      - {at: 1m, type: password_change, user: ann, ip: 203.0.113.7}
    expect:
      - {kind: match, key: ann, data: {failures: 3, ip: 203.0.113.7}}
  - name: a forgetful owner passes the second factor
    events:
      - {at: 0s, type: login, user: ann, ip: 192.0.2.4, ok: false}
      - {at: 5s, type: login, user: ann, ip: 192.0.2.4, ok: false}
      - {at: 9s, type: login, user: ann, ip: 192.0.2.4, ok: false}
      - {at: 15s, type: login, user: ann, ip: 192.0.2.4, ok: true}
      - {at: 30s, type: second_factor, user: ann}
      - {at: 1m, type: password_change, user: ann, ip: 192.0.2.4}
    expect: []
