# Rules that between them keep every sort of state and make every kind of record.
# The golden files hold what the release made of them, so an edit here needs scripts/compat --renew.
- list: limits
  values: {DE: 30, FR: 40}
- &rule
  id: pair
  source: events
  key: user
  pattern: [{begin: first, where: type == "a"}, {followedBy: second, where: type == "b"}]
  within: 20s
  labels: {severity: low}
  emit:
    total: first.amount + second.amount
    card: first.card.number
    broken: first.amount / second.user
- <<: *rule
  id: pair-in-shadow
  key: [user, country]
  shadow: true
- <<: *rule
  id: pair-by-secret
  key: card.number
  timeouts: false
  resolve: type == "d"
  # Nothing here fails: the release also counted failures of emit in matches that it then dropped.
  emit: {total: first.amount + second.amount, card: first.card.number}
- id: held
  source: events
  key: user
  pattern: [{begin: many, where: type == "c", timesOrMore: 2, greedy: true}, {followedBy: last, where: type == "a"}]
  within: 40s
  skip: skipPastLastEvent
  having: sum(many, .amount) > 20
  suppress: 1m
- id: group
  source: events
  key: user
  pattern:
    - begin: [{begin: up, where: type == "a"}, {followedBy: down, where: type == "d"}]
      times: 2
    - {followedBy: extra, where: type == "b", optional: true}
    - {followedBy: last, where: type == "c"}
  within: 90s
  skip: {skipToLast: up}
  timeouts: false
- id: overflowing
  source: events
  filter: user == "u0"
  pattern: [{begin: any, oneOrMore: true, allowCombinations: true}, {followedBy: never, where: amount > 1000}]
  within: 30s
  timeouts: false
- id: unpaid
  source: events
  key: user
  pattern: [{begin: order, where: type == "order"}, {notFollowedBy: paid, where: type == "paid"}]
  within: 15s
  resolve: type == "paid"
  resolveAfter: 50s
  labels: {severity: page}
- id: over-limit
  source: events
  key: user
  pattern: [{begin: it, where: 'type == "d" && amount > (lookup("limits", country) ?? 45)'}]
  suppress: {for: 45s, by: [it.country]}
- &window
  id: tumbling
  source: events
  key: country
  window: {tumbling: 20s, offset: 5s, allowedLateness: 15s}
  aggregate:
    n: count()
    total: sum(amount)
    mean: avg(amount)
    least: min(amount)
    most: max(amount)
    opener: first(user)
    closer: last(card.number)
    users: distinct(user)
    orders: collect(amount, type == "order")
    p90: percentile(amount, 90)
- {<<: *window, id: daily, window: {tumbling: 1d, zone: Europe/Berlin}}
- {<<: *window, id: hopping, window: {sliding: 50s, every: 20s, keep: 12}}
- {<<: *window, id: sliding, window: {sliding: 10s}, having: n > 9, suppress: 30s}
- {<<: *window, id: triggered, window: {tumbling: 30s, trigger: event}, having: total > 400}
- {<<: *window, id: session, key: user, window: {session: 12s, allowedLateness: 10s}, having: n > 3}
- {<<: *window, id: counted, window: {count: 25}}
- {<<: *window, id: last-few, window: {count: 6, every: 3, purge: true}, having: mean > 31}
- {<<: *window, id: global, key: user, window: {global: true, purge: true, ttl: 40s}, having: total > 300}
- {<<: *window, id: busy, key: user, window: {sliding: 20s}, having: n > 2, for: 5s, resolve: true, emit: {n: n}}
- {<<: *window, id: quiet, key: user, window: {tumbling: 15s, empty: 1m}, having: n == 0, resolve: true, emit: {n: n}}
