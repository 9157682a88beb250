id: traffic-drop
description: A shop that had visitors has had none for five minutes
filter: type == "visit"
key: shop
# A silent shop is tested for a day. Then it is forgotten, which also ends its alert.
window: {sliding: 5m, every: 10s, empty: 1d}
aggregate:
  visits: count()
having: visits == 0
resolve: true
labels: {severity: critical}
tests:
  - name: twenty silent minutes
    events:
      - {at: 0s, type: visit, shop: de}
      - {at: 1m, type: visit, shop: de}
      - {at: 21m, type: visit, shop: de}
    end: 22m
    expect:
      - {kind: match, key: de, time: 6m10s, data: {visits: 0}}
      - {kind: resolved, key: de, time: 21m10s}
  - name: a lull of just under five minutes
    events:
      - {at: 0s, type: visit, shop: de}
      - {at: 4m59s, type: visit, shop: de}
    end: 9m
    expect: []
