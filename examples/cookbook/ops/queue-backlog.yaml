# A long queue that shrinks is being dealt with, so the rule looks for growth. It counts readings and not minutes, and
# suits a queue that is measured at a steady rate. The alert ends when the queue is short again, and not at its first
# dip.
id: queue-backlog
description: A queue has grown at four readings in a row, to over 1,000 messages
filter: type == "queue"
key: queue
pattern:
  - begin: readings
    where: len(readings) == 0 || depth > readings[-1].depth
    times: 5
    consecutive: true
within: 30m
having: readings[-1].depth > 1000
timeouts: false
resolve: depth < 100
remind: 1h
message: "{{key}} has grown from {{readings[0].depth}} to {{readings[-1].depth}} messages"
labels: {severity: high}
tests:
  - name: the consumer stops, and later catches up
    events:
      - {at: 0m, type: queue, queue: mail, depth: 10}
      - {at: 1m, type: queue, queue: mail, depth: 400}
      - {at: 2m, type: queue, queue: mail, depth: 800}
      - {at: 3m, type: queue, queue: mail, depth: 1200}
      - {at: 4m, type: queue, queue: mail, depth: 1600}
      - {at: 5m, type: queue, queue: mail, depth: 2000}
      - {at: 6m, type: queue, queue: mail, depth: 900}
      - {at: 7m, type: queue, queue: mail, depth: 20}
    expect:
      - {kind: match, key: mail, time: 4m, message: mail has grown from 10 to 1600 messages}
      - {kind: resolved, time: 7m, reason: recovered}
  - name: a newsletter is queued at once and worked off
    events:
      - {at: 0m, type: queue, queue: mail, depth: 10}
      - {at: 1m, type: queue, queue: mail, depth: 50000}
      - {at: 2m, type: queue, queue: mail, depth: 40000}
      - {at: 3m, type: queue, queue: mail, depth: 30000}
      - {at: 4m, type: queue, queue: mail, depth: 20000}
    expect: []
