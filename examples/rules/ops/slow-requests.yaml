id: slow-requests
description: The 95th percentile of a service's latency is over a second
filter: type == "request"
key: service
window: {sliding: 1m, every: 10s}
aggregate:
  p95: percentile(ms, 95)
  slow: count(ms > 1000)
having: p95 > 1000 && slow >= 3 # of a few requests, the percentile is just the slowest
resolve: true
labels: {severity: medium}
emit:
  p95: round(p95)
  slow: slow
tests:
  - name: three slow requests, until they leave the window
    events:
      - {at: 1s, type: request, service: cart, ms: 2400}
      - {at: 2s, type: request, service: cart, ms: 80}
      - {at: 4s, type: request, service: cart, ms: 1900}
      - {at: 8s, type: request, service: cart, ms: 3100}
      - {at: 45s, type: request, service: cart, ms: 70}
    expect:
      - {kind: match, key: cart, time: 10s, data: {slow: 3}}
      - {kind: resolved, key: cart, time: 70s}
  - name: two outliers
    events:
      - {at: 1s, type: request, service: cart, ms: 2400}
      - {at: 2s, type: request, service: cart, ms: 80}
      - {at: 4s, type: request, service: cart, ms: 950}
      - {at: 8s, type: request, service: cart, ms: 3100}
    expect: []
