id: crash-loop
description: A service on one host exits with an error three times, each within a minute of the last
filter: type == "exit" && code != 0
key: [host, service]
pattern:
  - begin: crashes
    times: 3
    gap: 1m
skip: skipPastLastEvent
timeouts: false
labels: {severity: high}
emit:
  code: crashes[-1].code
tests:
  - name: killed three times
    events:
      - {at: 0s, type: exit, host: h1, service: cart, code: 137}
      - {at: 40s, type: exit, host: h1, service: cart, code: 137}
      - {at: 90s, type: exit, host: h1, service: cart, code: 137}
    expect:
      - {kind: match, key: [h1, cart], data: {code: 137}}
  - name: it stays up for a minute before the third
    events:
      - {at: 0s, type: exit, host: h1, service: cart, code: 137}
      - {at: 40s, type: exit, host: h1, service: cart, code: 137}
      - {at: 100s, type: exit, host: h1, service: cart, code: 137}
    expect: []
