# A service that promises 99.9% over thirty days uses 2% of its allowed errors in an hour if 1.44% of requests fail. The
# hour says that the trouble matters, and the last five minutes that it is still going on, so the alert ends soon after
# the fix. Each event is a count from one instance. With `every`, a busy service costs no more memory than a quiet one.
id: error-budget
description: A service uses up its error budget 14.4 times as fast as it may
filter: type == "requests"
key: service
window: {sliding: 1h, every: 1m}
aggregate:
  total: sum(total)
  failed: sum(failed)
  recentTotal: {of: sum(total), over: 5m}
  recentFailed: {of: sum(failed), over: 5m}
having: failed >= 10 && failed / total > 0.0144 && recentFailed / recentTotal > 0.0144
resolve: recentFailed / recentTotal < 0.005
message: "{{key}} has failed {{failed}} of {{total}} requests in an hour"
labels: {severity: critical}
tests:
  - name: an outage, which ends long before it leaves the hour
    events:
      - {at: 0m, type: requests, service: cart, total: 1000, failed: 0}
      - {at: 10m, type: requests, service: cart, total: 1000, failed: 300}
      - {at: 14m, type: requests, service: cart, total: 1000, failed: 0}
    expect:
      - {kind: match, key: cart, time: 11m, data: {failed: 300, total: 2000}}
      - {kind: resolved, time: 16m, reason: recovered}
  - name: a bad minute in a good hour
    events:
      - {at: 0m, type: requests, service: cart, total: 50000, failed: 0}
      - {at: 30m, type: requests, service: cart, total: 1000, failed: 100}
      - {at: 31m, type: requests, service: cart, total: 50000, failed: 0}
    expect: []
  - name: one of two requests fails at night
    events:
      - {at: 0m, type: requests, service: cart, total: 2, failed: 1}
    expect: []
