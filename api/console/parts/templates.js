// The rules that a new one can start from. Each passes its test, and has no warning but of fields that the source lacks, or a missing reader.
import { h } from '../lib/dom.js';
import { link } from '../lib/route.js';
import { highlight, queryStarts } from './highlight.js';

export const templates = [{
  name: 'sequence', title: 'One thing, then another', about: 'Two events of one key, in order and in time.',
  text: `id: large-refund
description: A refund of more than the order was worth
key: user
pattern:
  - begin: order
    where: type == "order"
  - followedBy: refund
    where: type == "refund" && amount > order.amount
within: 1h
timeouts: false
emit:
  excess: refund.amount - order.amount
tests:
  - name: the refund is larger
    events:
      - {at: 0s, type: order, user: ann, amount: 20}
      - {at: 5m, type: refund, user: ann, amount: 200}
    expect:
      - {kind: match, key: ann, data: {excess: 180}}
`,
}, {
  name: 'repeats', title: 'Again and again, then a change', about: 'A run of similar events that ends in another.',
  text: `id: guessed-password
description: Three or more failed logins, then one that works
filter: type == "login"
key: user
pattern:
  - begin: failures
    where: ok == false
    timesOrMore: 3
    greedy: true
  - next: success
    where: ok == true
within: 5m
skip: skipPastLastEvent
timeouts: false
emit:
  tries: len(failures)
tests:
  - name: the fourth try works
    events:
      - {at: 0s, type: login, user: ann, ok: false}
      - {at: 5s, type: login, user: ann, ok: false}
      - {at: 9s, type: login, user: ann, ok: false}
      - {at: 15s, type: login, user: ann, ok: true}
    expect:
      - {kind: match, key: ann, data: {tries: 3}}
`,
}, {
  name: 'absence', title: 'Something fails to follow', about: 'An event, and then not the one that should come.',
  text: `id: unfinished-job
description: A job has not finished ten minutes after its start
key: job
pattern:
  - begin: started
    where: type == "start"
  - notFollowedBy: finished
    where: type == "finish"
within: 10m
tests:
  - name: one job finishes and one does not
    events:
      - {at: 0s, type: start, job: a}
      - {at: 1s, type: start, job: b}
      - {at: 2m, type: finish, job: a}
    expect:
      - {kind: match, key: b}
`,
}, {
  name: 'window', title: 'Too much in too little time', about: 'Sums and counts over a window, firing once and resolving.',
  text: `id: heavy-spending
description: A card spends over 5,000 in five minutes
filter: type == "payment"
key: card
window: {sliding: 5m}
aggregate:
  payments: count()
  total: sum(amount)
having: total > 5000
resolve: true
tests:
  - name: two large payments
    events:
      - {at: 0s, type: payment, card: c1, amount: 3000}
      - {at: 1m, type: payment, card: c1, amount: 2500}
    end: 2m
    expect:
      - {kind: match, key: c1, data: {total: 5500}}
`,
}, {
  name: 'relay', title: 'From one key to another', about: 'Each step finds the key in a different field.',
  text: `id: pass-through
description: An account receives a large sum, and sends most of it on
filter: type == "transfer"
pattern:
  - begin: inflow
    key: to
    where: amount > 5000
  - followedBy: outflow
    key: from
    where: amount > 0.9 * inflow.amount
within: 1h
timeouts: false
tests:
  - name: the money passes through
    events:
      - {at: 0s, type: transfer, from: a, to: b, amount: 8000}
      - {at: 5m, type: transfer, from: b, to: c, amount: 7900}
    expect:
      - {kind: match, key: b}
`,
}, {
  name: 'sql', title: 'A query in SQL', about: 'Windows, frames and MATCH_RECOGNIZE. Each row is a match.',
  text: `id: price-rebound
description: A price falls, and rises again within an hour
sql: |
  SELECT * FROM events MATCH_RECOGNIZE (
    PARTITION BY symbol ORDER BY _time
    MEASURES TOP.price AS top, LAST(DOWN.price) AS bottom
    PATTERN (TOP DOWN+ UP) WITHIN INTERVAL '1' HOUR
    DEFINE DOWN AS price < PREV(price), UP AS price > PREV(price))
message: "{{symbol}} fell from {{top}} to {{bottom}}, and is rising"
tests:
  - name: two falls and a rise
    events:
      - {at: 0s, symbol: X, price: 10}
      - {at: 1m, symbol: X, price: 9}
      - {at: 2m, symbol: X, price: 7}
      - {at: 3m, symbol: X, price: 8}
    expect:
      - {kind: match, key: X, data: {top: 10, bottom: 7}}
`,
}, {
  name: 'feature', title: 'What is usual', about: 'A feature: values for each key, which other rules compare events with.',
  text: `# Once this is saved, another rule can say:
#   where: amount > 10 * feature("usual-spend").mean
id: usual-spend
description: What each card has paid in the last 30 days
filter: type == "payment"
key: card
feature: {over: 30d, every: 1d}
aggregate:
  payments: count()
  mean: avg(amount)
  devices: set(device)
tests:
  - name: two payments
    events:
      - {at: 0s, type: payment, card: c1, amount: 10, device: phone}
      - {at: 1d, type: payment, card: c1, amount: 30, device: phone}
    expect:
      - {key: c1, values: {payments: 2, mean: 20, devices: [phone]}}
`,
}];

function gistOf(text) {
  const lines = text.match(/^(?:key|pattern|sql):.*?(?=\n(?:timeouts|skip|emit|message|tests):)/ms)[0].split('\n');
  return queryStarts(lines).map((start, i) => [highlight(lines[i], start), '\n']);
}

export const blank = { name: 'blank', text: '' };

export const templateChoices = () => h('.templates', templates.map(({ name, title, about, text }) =>
  h('a.card', { href: link('new', { template: name }) }, h('h2', title), h('p.quiet', about),
    h('pre.code', gistOf(text)))));
