list: office-networks
description: Addresses that many honest people share
values: [10.0.0.0/8, 198.51.100.0/24]
---
id: password-spraying
description: One address tries a password or two on many accounts, and so stays under each one's lockout
filter: type == "login" && !inCIDR(ip, list("office-networks"))
key: ip
window: {sliding: 10m}
aggregate:
  accounts: distinct(user, ok == false)
  failures: count(ok == false)
  successes: count(ok == true)
having: accounts >= 6 && failures <= 3 * accounts && failures > 4 * successes
suppress: 1h
labels: {severity: high}
tests:
  - name: six accounts fail from one address
    events: &spray
      - {at: 0s, type: login, ip: 203.0.113.9, user: ann, ok: false}
      - {at: 1m, type: login, ip: 203.0.113.9, user: bob, ok: false}
      - {at: 2m, type: login, ip: 203.0.113.9, user: cem, ok: false}
      - {at: 3m, type: login, ip: 203.0.113.9, user: dee, ok: false}
      - {at: 4m, type: login, ip: 203.0.113.9, user: eva, ok: false}
      - {at: 5m, type: login, ip: 203.0.113.9, user: fay, ok: false}
    expect:
      - {kind: match, key: 203.0.113.9, data: {accounts: 6, successes: 0}}
  - name: the address is an office's
    lists: {office-networks: [203.0.113.0/24]}
    events: *spray
    expect: []
