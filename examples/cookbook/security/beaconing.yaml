# Malware calls home by the clock, and people do not. The inner query gives each connection the seconds since the last
# one to the same place, and the outer one asks whether those vary by under a tenth. The least mean leaves out the
# bursts of a page load. Updaters and monitors also keep time, so list them.
list: known-pollers
values: [updates.example.com]
---
id: beaconing
description: A machine connects to one domain at steady intervals
sql: |
  WITH gaps AS (
    SELECT ts, host, domain,
      TIMESTAMPDIFF(SECOND, LAG(ts) OVER (PARTITION BY host, domain ORDER BY ts), ts) AS gap
    FROM events
    WHERE type = 'connection' AND domain NOT IN list('known-pollers'))
  SELECT host, domain, ROUND(AVG(gap)) AS seconds
  FROM gaps
  GROUP BY host, domain, TUMBLE(ts, INTERVAL '1' HOUR)
  HAVING COUNT(gap) >= 5 AND AVG(gap) >= 10 AND STDDEV(gap) < 0.1 * AVG(gap)
ttl: 1h
suppress: 1d
message: "{{host}} calls {{domain}} every {{seconds}} seconds"
labels: {severity: medium}
tests:
  - name: every five minutes, give or take
    events: &steady
      - {at: 0m, type: connection, host: pc-7, domain: cdn.example.net}
      - {at: 5m4s, type: connection, host: pc-7, domain: cdn.example.net}
      - {at: 9m55s, type: connection, host: pc-7, domain: cdn.example.net}
      - {at: 15m, type: connection, host: pc-7, domain: cdn.example.net}
      - {at: 20m9s, type: connection, host: pc-7, domain: cdn.example.net}
      - {at: 25m, type: connection, host: pc-7, domain: cdn.example.net}
    expect:
      - {kind: match, key: [pc-7, cdn.example.net], time: 1h, data: {seconds: 300}}
  - name: the domain is listed
    lists: {known-pollers: [cdn.example.net]}
    events: *steady
    expect: []
  - name: someone reads the news
    events:
      - {at: 0m, type: connection, host: pc-7, domain: news.example.net}
      - {at: 1m, type: connection, host: pc-7, domain: news.example.net}
      - {at: 9m, type: connection, host: pc-7, domain: news.example.net}
      - {at: 11m, type: connection, host: pc-7, domain: news.example.net}
      - {at: 30m, type: connection, host: pc-7, domain: news.example.net}
      - {at: 34m, type: connection, host: pc-7, domain: news.example.net}
    expect: []
