id: missing-heartbeat
description: A host has been silent for thirty seconds without shutting down; its next heartbeat resolves the alert
filter: type in ["heartbeat", "shutdown"]
key: host
pattern:
  - begin: beat
    where: type == "heartbeat"
  - notFollowedBy: sign
    within: 30s
resolve: type == "heartbeat"
remind: 1h
message: "{{key}} has stopped sending heartbeats"
labels: {severity: critical, region: {from: beat.region}}
emit:
  region: beat.region
tests:
  - name: a host goes silent and comes back
    events:
      - {at: 0s, type: heartbeat, host: h1, region: eu-west}
      - {at: 10s, type: heartbeat, host: h1, region: eu-west}
      - {at: 5m, type: heartbeat, host: h1, region: eu-west}
    end: 5m10s
    expect:
      - {kind: match, key: h1, time: 40s, data: {region: eu-west}}
      - {kind: resolved, key: h1, time: 5m, reason: recovered}
  - name: a host stays silent
    events:
      - {at: 0s, type: heartbeat, host: h1, region: eu-west}
    end: 90m
    expect:
      - {kind: match, message: h1 has stopped sending heartbeats, labels: {region: eu-west}}
      - {kind: reminder, time: 1h30s, labels: {region: eu-west}}
  - name: a slow heartbeat, and an orderly shutdown
    events:
      - {at: 0s, type: heartbeat, host: h1}
      - {at: 29s, type: heartbeat, host: h1}
      - {at: 35s, type: shutdown, host: h1}
    expect: []
