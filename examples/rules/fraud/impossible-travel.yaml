id: impossible-travel
description: One card at two tills that are further apart than an airliner flies in the time between
# Online payments fail the filter, so they do not come between the two steps.
filter: type == "payment" && channel == "till"
key: card
pattern:
  - begin: here
  - next: there
    # 900 km/h, and 100 km of grace for a till that reports its head office's place.
    where: distanceKm(here.lat, here.lon, lat, lon) > 100 + 900 * seconds(_time - here._time) / 3600
within: 1d
timeouts: false
suppress: 1h # the owner's next payment at home would match again
labels: {severity: high}
emit:
  from: here.city
  to: there.city
  km: round(distanceKm(here.lat, here.lon, there.lat, there.lon))
tests:
  - name: London, New York two hours on, and London again
    events:
      - {at: 0s, type: payment, channel: till, card: c1, city: London, lat: 51.5, lon: -0.1}
      - {at: 2h, type: payment, channel: till, card: c1, city: New York, lat: 40.7, lon: -74.0}
      - {at: 2h30m, type: payment, channel: till, card: c1, city: London, lat: 51.5, lon: -0.1}
    expect:
      - {kind: match, key: c1, data: {from: London, to: New York}}
  - name: time enough for the flight
    events:
      - {at: 0s, type: payment, channel: till, card: c1, city: London, lat: 51.5, lon: -0.1}
      - {at: 7h, type: payment, channel: till, card: c1, city: New York, lat: 40.7, lon: -74.0}
    expect: []
