id: missing-heartbeat
description: A host that was sending heartbeats has been silent for ten seconds
filter: type == "heartbeat"
key: host
pattern:
  - begin: beat
  - notFollowedBy: another
    within: 10s
labels: {severity: critical}
emit:
  region: beat.region
