# Reads Zeek's conn.log: cepd run --format zeek --out-of-orderness inf --rules port-scan.yaml port-scan.log
#
# Zeek writes a connection when it ends, with the time of its start, so the lines are far out of order. Only connections
# that were refused (REJ) or never answered (S0) count, since a busy client makes many good ones. Counting pairs of
# address and port finds both a scan of one machine and a sweep of one port. The internet scans all day, so only inside
# addresses are reported.
list: inside
values: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]
---
id: port-scan
description: An inside machine fails to connect to five different ports or machines in a minute
filter: proto == "tcp" && conn_state in ["REJ", "S0"] && inCIDR(id.orig_h, list("inside"))
key: id.orig_h
window: {sliding: 1m}
aggregate:
  targets: distinct([id.resp_h, id.resp_p])
having: targets >= 5
suppress: 1h
message: "{{key}} has tried {{targets}} closed ports"
labels: {severity: medium}
tests:
  - name: three ports of one machine, and two of the next
    events: &scan
      - &try {at: 0s, proto: tcp, conn_state: REJ, id.orig_h: 10.0.0.7, id.resp_h: 10.0.1.1, id.resp_p: 22}
      - {<<: *try, at: 1s, id.resp_p: 445}
      - {<<: *try, at: 2s, id.resp_p: 3389}
      - {<<: *try, at: 3s, id.resp_h: 10.0.1.2, conn_state: S0}
      - {<<: *try, at: 4s, id.resp_h: 10.0.1.2, conn_state: S0, id.resp_p: 445}
    expect:
      - {kind: match, key: 10.0.0.7, data: {targets: 5}}
  - name: the same from outside
    lists: {inside: [192.168.0.0/16]}
    events: *scan
    expect: []
  - name: a client retries a server that is down
    events: [*try, {<<: *try, at: 1s}, {<<: *try, at: 2s}, {<<: *try, at: 4s}, {<<: *try, at: 8s}]
    expect: []
