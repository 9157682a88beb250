id: user-devices
description: The devices from which each user has logged in over the last 90 days
filter: type == "login" && ok == true
key: user
feature: {over: 90d, every: 1d}
aggregate:
  logins: count()
  devices: set(device)
tests:
  - name: a failed login makes no device known
    events:
      - {at: 0s, type: login, user: ann, device: laptop, ok: true}
      - {at: 1h, type: login, user: ann, device: laptop, ok: true}
      - {at: 2h, type: login, user: ann, device: tablet, ok: false}
    expect:
      - {key: ann, values: {logins: 2, devices: [laptop]}}
---
id: new-device
description: A regular user logs in from a device that has not been seen before
filter: type == "login" && ok == true
key: user
fields:
  known: len(feature("user-devices").devices)
pattern:
  - begin: login
    where: feature("user-devices").logins >= 3 && device not in feature("user-devices").devices
labels: {severity: medium}
emit:
  device: login.device
  known: login.known
tests:
  - name: a strange phone is reported once
    events:
      - {at: 0d, type: login, user: ann, device: laptop, ok: true}
      - {at: 1d, type: login, user: ann, device: laptop, ok: true}
      - {at: 2d, type: login, user: ann, device: laptop, ok: true}
      - {at: 3d, type: login, user: ann, device: phone, ok: true}
      - {at: 4d, type: login, user: ann, device: phone, ok: true}
    expect:
      - {kind: match, key: ann, time: 3d, data: {device: phone, known: 1}}
  - name: every device of a new user is new
    events:
      - {at: 0s, type: login, user: bob, device: laptop, ok: true}
      - {at: 1h, type: login, user: bob, device: phone, ok: true}
    expect: []
