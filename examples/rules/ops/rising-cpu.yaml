id: rising-cpu
description: CPU load climbs with every reading, from calm to over 90 percent
filter: type == "metric" && cpu != nil
key: host
pattern:
  - begin: calm
    where: cpu < 60
  - next: climb
    # Before the step has taken an event, climb[-1] is nil.
    where: cpu >= 60 && cpu <= 90 && cpu > (climb[-1].cpu ?? 0)
    timesOrMore: 3
    consecutive: true
  - next: hot
    where: cpu > 90
within: 10m
timeouts: false
labels: {severity: medium}
emit:
  from: calm.cpu
  to: hot.cpu
  readings: len(climb) + 2
