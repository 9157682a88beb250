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
