id: flapping
description: A host's health check fails and recovers three times in ten minutes
filter: type == "health"
key: host
pattern:
  - begin:
      - begin: downs
        where: ok == false
      - followedBy: ups
        where: ok == true
    times: 3
within: 10m
skip: skipPastLastEvent
timeouts: false
suppress: 30m
labels: {severity: medium}
emit:
  seconds: round(seconds(ups[-1]._time - downs[0]._time))
tests:
  - name: down and up three times
    events:
      - {at: 0s, type: health, host: h1, ok: false}
      - {at: 1m, type: health, host: h1, ok: true}
      - {at: 2m, type: health, host: h1, ok: false}
      - {at: 3m, type: health, host: h1, ok: true}
      - {at: 4m, type: health, host: h1, ok: false}
      - {at: 5m, type: health, host: h1, ok: true}
    expect:
      - {kind: match, key: h1, data: {seconds: 300}}
  - name: one long outage
    events:
      - {at: 0s, type: health, host: h1, ok: false}
      - {at: 1m, type: health, host: h1, ok: false}
      - {at: 2m, type: health, host: h1, ok: false}
      - {at: 3m, type: health, host: h1, ok: true}
      - {at: 4m, type: health, host: h1, ok: true}
      - {at: 5m, type: health, host: h1, ok: true}
    expect: []
