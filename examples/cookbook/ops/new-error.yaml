# Reads logfmt: cepd run --format logfmt --rules new-error.yaml new-error.log
#
# Each word with a digit in it is blanked, so errors that differ only in an id or a count are of one kind. The kind is
# in the key, and its first event is the one that finds the window empty. To a new rule every error is new, so `warmup`
# has it read a day of history, or wait for that long, before it reports.
id: new-error
description: A service logs a kind of error that it has not logged for a week
filter: level == "error"
fields:
  kind: 'split(msg, " ") | map(# matches "[0-9]" ? "_" : #) | join(" ")'
key: [service, kind]
window: {sliding: 7d}
aggregate:
  seen: count()
  example: last(msg)
having: seen == 1
warmup: 1d
message: "{{key[0]}} has a new error: {{example}}"
labels: {severity: low}
tests:
  - name: a new error is reported once
    events:
      - {at: 0h, level: error, service: cart, msg: timeout after 30s}
      - {at: 25h, level: error, service: cart, msg: order 17 has no price}
      - {at: 26h, level: error, service: cart, msg: order 18 has no price}
    expect:
      - {kind: match, key: [cart, order _ has no price], time: 25h}
  - name: a known error with another number
    events:
      - {at: 0h, level: error, service: cart, msg: timeout after 30s}
      - {at: 25h, level: error, service: cart, msg: timeout after 31s}
    expect: []
