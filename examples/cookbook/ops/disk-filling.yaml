# A fixed percentage wakes someone for a disk that has been nearly full for years, and comes too late for one that fills
# in an hour. This rule carries the last hour's growth forward. `for` lets a temporary file come and go. The alert ends
# only at twice the margin, so a disk near the line does not fire again and again. A disk that is full has stopped
# growing, so there is a floor as well.
id: disk-filling
description: At the rate of the last hour, a disk is full within four hours
filter: type == "disk"
key: [host, mount]
window: {sliding: 1h}
aggregate:
  before: first(freePercent)
  free: last(freePercent)
having: free < 1 || free < 4 * (before - free)
for: 20m
resolve: free > 2 && free > 8 * (before - free)
message: "{{key[1]}} on {{key[0]}} has {{free}}% left, and had {{before}}% within the hour"
labels: {severity: high}
tests:
  - name: a log grows until someone deletes it
    events:
      - {at: 0m, type: disk, host: h1, mount: /var, freePercent: 100}
      - {at: 10m, type: disk, host: h1, mount: /var, freePercent: 75}
      - {at: 20m, type: disk, host: h1, mount: /var, freePercent: 50}
      - {at: 30m, type: disk, host: h1, mount: /var, freePercent: 25}
      - {at: 40m, type: disk, host: h1, mount: /var, freePercent: 100}
    expect:
      - {kind: match, key: [h1, /var], time: 30m, data: {free: 25}}
      - {kind: resolved, time: 40m, reason: recovered}
  - name: a full disk has not recovered
    events:
      - {at: 0m, type: disk, host: h1, mount: /var, freePercent: 0.1}
      - {at: 20m, type: disk, host: h1, mount: /var, freePercent: 0.1}
      - {at: 70m, type: disk, host: h1, mount: /var, freePercent: 0.1}
    end: 71m
    expect:
      - {kind: match, time: 20m}
  - name: a temporary file
    events:
      - {at: 0m, type: disk, host: h1, mount: /var, freePercent: 100}
      - {at: 10m, type: disk, host: h1, mount: /var, freePercent: 40}
      - {at: 20m, type: disk, host: h1, mount: /var, freePercent: 40}
      - {at: 30m, type: disk, host: h1, mount: /var, freePercent: 100}
    expect: []
  - name: nearly full, but steady
    events:
      - {at: 0m, type: disk, host: h1, mount: /var, freePercent: 3}
      - {at: 20m, type: disk, host: h1, mount: /var, freePercent: 3}
      - {at: 40m, type: disk, host: h1, mount: /var, freePercent: 3}
    expect: []
