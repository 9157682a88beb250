# The machine in the middle is the target of one login and the origin of the next, so each step has its own key.
# `followedBy` stops at the first machine that is reached from there. `followedByAny` would find all, but pair every
# login with every other on a busy machine. Several logins may precede one hop, so `suppress` reports it once. Jump
# hosts exist to be passed through, and are listed.
list: jump-hosts
values: [bastion]
---
id: lateral-movement
description: Someone logs in to a machine, and within ten minutes goes on from it to a third under another name
filter: type == "remote_login" && ok
pattern:
  - begin: arrival
    key: target
    where: target not in list("jump-hosts")
  - followedBy: onward
    key: origin
    where: user != arrival.user && target != arrival.origin
within: 10m
timeouts: false
suppress: {for: 1h, by: [key, onward.user, onward.target]}
message: "{{arrival.user}} went from {{arrival.origin}} to {{key}}, and {{onward.user}} from there to {{onward.target}}"
labels: {severity: high}
tests:
  - name: from a laptop through a web server to the database
    events:
      - {at: 0m, type: remote_login, ok: true, user: ann, origin: laptop-7, target: web-1}
      - {at: 1m, type: remote_login, ok: true, user: ann, origin: laptop-7, target: web-1}
      - {at: 4m, type: remote_login, ok: true, user: postgres, origin: web-1, target: db-1}
    expect:
      - {kind: match, key: web-1, message: "ann went from laptop-7 to web-1, and postgres from there to db-1"}
  - name: the way leads through the jump host
    events:
      - {at: 0m, type: remote_login, ok: true, user: ann, origin: laptop-7, target: bastion}
      - {at: 4m, type: remote_login, ok: true, user: postgres, origin: bastion, target: db-1}
    expect: []
  - name: a user goes on under her own name
    events:
      - {at: 0m, type: remote_login, ok: true, user: ann, origin: laptop-7, target: web-1}
      - {at: 4m, type: remote_login, ok: true, user: ann, origin: web-1, target: db-1}
    expect: []
