# When a site loses power, one page should say so, and not one for each device. The first rule names each silent device
# every minute, but only to the second, which counts them. Since each minute is counted anew, an edit of the second rule
# cannot leave its count wrong. A device that has been silent for a week is taken to be removed.
id: device-silent
description: A device has sent nothing for five minutes
filter: type == "ping"
key: [site, device]
window: {sliding: 5m, every: 1m, empty: 7d}
aggregate:
  pings: count()
having: pings == 0
report: false
tests:
  - name: a device is named each minute until it is back
    events:
      - {at: 0m, type: ping, site: oslo, device: d1}
      - {at: 7m, type: ping, site: oslo, device: d1}
    end: 10m
    expect: [{kind: match, time: 6m}, {kind: match, time: 7m}]
  - name: a late ping
    events:
      - {at: 0m, type: ping, site: oslo, device: d1}
      - {at: 4m, type: ping, site: oslo, device: d1}
    end: 8m
    expect: []
---
id: site-outage
description: Three or more devices of one site are silent at once
from: device-silent
key: key[0]
window: {tumbling: 1m, empty: 5m} # `empty` tests the minute in which all are back
aggregate:
  silent: count()
having: silent >= 3
resolve: silent <= 1
message: "{{silent}} devices in {{key}} are silent"
labels: {severity: critical}
tests:
  - name: three devices go, and come back together
    events:
      - {at: 0s, type: ping, site: oslo, device: d1}
      - {at: 10s, type: ping, site: oslo, device: d2}
      - {at: 20s, type: ping, site: oslo, device: d3}
      - {at: 20m, type: ping, site: oslo, device: d1}
      - {at: 20m, type: ping, site: oslo, device: d2}
      - {at: 20m, type: ping, site: oslo, device: d3}
    end: 22m
    expect:
      - {kind: match, key: oslo, time: 6m, data: {silent: 3}}
      - {kind: resolved, key: oslo, time: 21m, reason: recovered}
  - name: one is back before the third goes
    events:
      - {at: 0s, type: ping, site: oslo, device: d1}
      - {at: 10s, type: ping, site: oslo, device: d2}
      - {at: 3m, type: ping, site: oslo, device: d3}
      - {at: 7m, type: ping, site: oslo, device: d1}
    end: 12m
    expect: []
