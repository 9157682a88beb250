# `each` counts a sign-up under its device, its card and its mailbox, so one rule covers all three. The prefixes say
# which of them was shared. A sign-up without a card gives nil for that key, and is counted under the others. The
# mailbox is the address without case and "+tag", which is the cheapest way to get a new one. With `resolve`, a key is
# reported once for as long as it stays over the line.
id: shared-identity
description: Three accounts claim the welcome bonus with one device, card or mailbox in a week
filter: type == "signup"
fields:
  mailbox: lower(extract(email, "^[^+@]+") + extract(email, "@.+"))
key: each(["device:" + device, "card:" + card, "mailbox:" + mailbox])
window: {sliding: 7d}
aggregate:
  accounts: set(account)
having: len(accounts) >= 3
resolve: true
message: "{{key}} is behind the accounts {{accounts}}"
labels: {severity: medium}
tests:
  - name: the third spelling of one mailbox is reported, and the fourth is not
    events:
      - {at: 0d, type: signup, account: a1, device: d1, email: ann@example.com}
      - {at: 1d, type: signup, account: a2, device: d2, email: Ann+2@example.com}
      - {at: 2d, type: signup, account: a3, device: d3, email: ann+3@example.com, card: c3}
      - {at: 3d, type: signup, account: a4, device: d4, email: ann+4@example.com}
    end: 4d
    expect:
      - {kind: match, key: "mailbox:ann@example.com", data: {accounts: [a1, a2, a3]}}
  - name: a couple shares a tablet, and nobody gave a card
    events:
      - {at: 0d, type: signup, account: a1, device: d1, email: ann@example.com}
      - {at: 1d, type: signup, account: a2, device: d1, email: bob@example.com}
      - {at: 2d, type: signup, account: a3, device: d3, email: cem@example.com}
    expect: []
