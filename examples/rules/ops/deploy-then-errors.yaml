id: deploy-then-errors
description: Five server errors soon after a deploy that has not been rolled back
filter: type in ["deploy", "rollback"] || (type == "request" && status >= 500)
key: service
pattern:
  - begin: deploy
    where: type == "deploy"
  # A rollback or a newer deploy ends the attempt, because the errors must follow with nothing between.
  - next: errors
    where: type == "request"
    times: 5
    consecutive: true
within: 5m
timeouts: false
labels: {severity: high}
emit:
  release: deploy.release
  status: errors[-1].status
tests:
  - name: a release starts failing
    events:
      - {at: 0s, type: deploy, service: cart, release: v2.1.0}
      - {at: 30s, type: request, service: cart, status: 500}
      - {at: 31s, type: request, service: cart, status: 200}
      - {at: 32s, type: request, service: cart, status: 500}
      - {at: 40s, type: request, service: cart, status: 502}
      - {at: 41s, type: request, service: cart, status: 500}
      - {at: 45s, type: request, service: cart, status: 503}
    expect:
      - {kind: match, key: cart, data: {release: v2.1.0, status: 503}}
  - name: rolled back before the fifth error
    events:
      - {at: 0s, type: deploy, service: cart, release: v2.1.0}
      - {at: 30s, type: request, service: cart, status: 500}
      - {at: 32s, type: request, service: cart, status: 500}
      - {at: 40s, type: request, service: cart, status: 502}
      - {at: 41s, type: request, service: cart, status: 500}
      - {at: 43s, type: rollback, service: cart}
      - {at: 45s, type: request, service: cart, status: 503}
    expect: []
