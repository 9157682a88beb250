id: error-ratio
description: Over 5 percent of a service's requests have been failing for ten minutes
filter: type == "request"
key: service
window: {sliding: 5m}
aggregate:
  requests: count()
  errors: count(status >= 500)
having: errors >= 2 && errors / requests > 0.05 # one error on a quiet service is no outage
for: 10m
resolve: true
message: "{{key}} has failed {{errors}} of its last {{requests}} requests"
labels: {severity: critical}
emit:
  percent: round(100 * errors / requests)
  requests: requests
tests:
  - name: ten minutes of errors, then recovery
    events:
      - {at: 0s, type: request, service: cart, status: 503}
      - {at: 1m, type: request, service: cart, status: 503}
      - {at: 4m, type: request, service: cart, status: 500}
      - {at: 7m, type: request, service: cart, status: 503}
      - {at: 10m, type: request, service: cart, status: 503}
      - {at: 11m, type: request, service: cart, status: 200}
      - {at: 13m, type: request, service: cart, status: 200}
    expect:
      - {kind: match, key: cart, time: 11m, data: {percent: 67, requests: 3}}
      - {kind: resolved, key: cart}
  - name: it recovers in the tenth minute
    events:
      - {at: 0s, type: request, service: cart, status: 503}
      - {at: 1m, type: request, service: cart, status: 503}
      - {at: 4m, type: request, service: cart, status: 500}
      - {at: 7m, type: request, service: cart, status: 503}
      - {at: 10m, type: request, service: cart, status: 200}
      - {at: 11m, type: request, service: cart, status: 200}
    expect: []
