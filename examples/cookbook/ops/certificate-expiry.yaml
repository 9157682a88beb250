# Each event is a probe's look at a certificate. A rule has no clock but its events, so `_time` stands for now, and a
# replay gives the same alerts. The key has the host, so one server that missed the renewal is still reported.
id: certificate-expiry
description: A certificate that is being served has under fourteen days left
filter: type == "certificate"
key: [domain, host]
fields:
  days: (date(notAfter) - _time).Hours() / 24
pattern:
  - begin: probe
    where: days < 14
resolve: days >= 14
resolveAfter: 30d
remind: 1d
message: "The certificate of {{probe.domain}} on {{probe.host}} has {{floor(probe.days)}} days left"
labels: {severity: medium}
tests:
  - name: one alert, a reminder, and the renewal
    events:
      - {at: 0h, type: certificate, domain: example.com, host: lb-1, notAfter: 2026-01-11T12:00:00Z}
      - {at: 23h, type: certificate, domain: example.com, host: lb-1, notAfter: 2026-01-11T12:00:00Z}
      - {at: 30h, type: certificate, domain: example.com, host: lb-1, notAfter: 2026-04-01T00:00:00Z}
    expect:
      - {kind: match, message: The certificate of example.com on lb-1 has 10 days left}
      - {kind: reminder, time: 1d, message: The certificate of example.com on lb-1 has 9 days left}
      - {kind: resolved, time: 30h, reason: recovered}
  - name: fourteen days to the second
    events:
      - {at: 0h, type: certificate, domain: example.com, host: lb-1, notAfter: 2026-01-15T00:00:00Z}
    expect: []
