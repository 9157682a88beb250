# The window is thirty days long and ends each midnight, so a merchant keeps thirty pairs of counts however much it
# sells. The least number of chargebacks spares a small shop with one angry customer. The test multiplies and does not
# divide, so a merchant that has stopped selling is reported too. One stays over the line for weeks, so `suppress`
# spaces the alerts.
id: chargeback-ratio
description: A merchant's chargebacks of the last thirty days are over one percent of its sales
sql: |
  SELECT merchant,
    COUNT(*) FILTER (WHERE type = 'sale') AS sales,
    COUNT(*) FILTER (WHERE type = 'chargeback') AS chargebacks
  FROM events
  WHERE type IN ('sale', 'chargeback')
  GROUP BY merchant, HOP(ts, INTERVAL '1' DAY, INTERVAL '30' DAY)
  HAVING chargebacks >= 3 AND chargebacks > 0.01 * sales
suppress: 30d
message: "{{merchant}} has {{chargebacks}} chargebacks on {{sales}} sales"
labels: {severity: medium}
tests:
  - name: three chargebacks are reported once, at the next midnight
    events:
      - {at: 1h, type: sale, merchant: m1}
      - {at: 5d1h, type: chargeback, merchant: m1}
      - {at: 6d1h, type: chargeback, merchant: m1}
      - {at: 7d1h, type: chargeback, merchant: m1}
    expect:
      - {kind: match, key: m1, time: 8d, data: {sales: 1, chargebacks: 3}}
  - name: three chargebacks in two months
    events:
      - {at: 1h, type: chargeback, merchant: m1}
      - {at: 20d, type: chargeback, merchant: m1}
      - {at: 40d, type: chargeback, merchant: m1}
    expect: []
