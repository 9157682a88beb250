// An explanation: each event and deadline of one key, and what it did.
import { call } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { clock, counted, printable } from '../lib/format.js';
import { gist, toneOf } from '../lib/record-words.js';
import { keyState } from './key-state.js';
import { fields, kindBadge } from './record-view.js';
import { badge, notes, notice, time } from './widgets.js';

const effectTones = {
  taken: 'info', holds: 'good', negated: 'bad', broken: 'bad', ended: 'bad', late: 'violet', duplicate: 'violet',
  refused: 'warn', expired: 'warn', timeout: 'warn', suppressed: 'warn', skipped: 'warn', held: 'teal', pending: 'teal',
};

// A window's moments are much alike, so fewer of them show at first.
const unfolded = 30, unfoldedInWindow = 4;

// Times are compared as texts, which keeps their nanoseconds.
const soughtIn = (moment, until) => moment.records.find(record => record.time === until);

// explain asks about a live rule, or a text. A match can be held past its own time, so if none shows by until it looks further.
export async function explain({ rule, text, key, since, until, signal }) {
  const ask = bound => call('POST', 'v1/explain', { query: { rule, key, since, until: bound }, body: text, signal });
  const bounded = await ask(until);
  if (!until || bounded.moments.some(moment => soughtIn(moment, until))) return bounded;
  const whole = await ask(null);
  return whole.moments.some(moment => soughtIn(moment, until)) ? whole : bounded;
}

export const tally = x => `${counted(x.events, 'event')}, ${counted(x.matches, 'match', 'matches')}, ${counted(x.timeouts, 'timeout')}`;

// explanationView leads with the record made at until, and folds what is far from it.
export function explanationView(x, until) {
  const end = x.moments.findLastIndex(moment => soughtIn(moment, until));
  const sought = end >= 0 && soughtIn(x.moments[end], until);
  const begun = sought ? x.moments.findIndex(moment => Date.parse(moment.time) >= Date.parse(sought.start ?? sought.time)) : 0;
  const first = Math.max(begun, (sought ? end : x.moments.length) - (sought?.window ? unfoldedInWindow : unfolded), 0);
  const open = x.open && keyState(x.open);
  return h('.stack',
    until && !sought && x.moments.length > 0 && notice('info', 'In this replay, the rule makes no record for the key at ', time(until), '.'),
    sought && outcome(sought, 'Below is how this came about.'),
    x.moments.length > 0 && h('ol.timeline',
      x.omitted > 0 && h('li.warn', h('header', `${counted(x.omitted, 'earlier moment is', 'earlier moments are')} cut off`)),
      first > 0 && folded(counted(first, 'earlier moment'), x.moments.slice(0, first)),
      runs(x.moments.slice(first)).map(run => (run.length > 2 ? folded(`${counted(run.length, 'event')} filtered out`, run) : run.map(momentView)))),
    open && h('.stack.tight', h('h3', 'Where the history ends'), open),
    notes(x.notes));
}

// runs keeps neighbours that the filter refused together.
function runs(moments) {
  const all = [];
  for (const moment of moments) {
    if (moment.what === 'filtered' && moment.records.length === 0 && all.at(-1)?.[0].what === 'filtered') all.at(-1).push(moment);
    else all.push([moment]);
  }
  return all;
}

const folded = (summary, moments) => h('li.muted', h('details.fold', h('summary', summary), h('ol.timeline', moments.map(momentView))));

function momentView(moment) {
  const [record] = moment.records;
  const tone = record ? toneOf(record) : moment.effects.map(effect => effectTones[effect.what]).find(Boolean) ?? 'muted';
  const quiet = moment.effects.length + moment.records.length === 0;
  return h('li', { class: record ? `${tone} solid` : tone },
    h('header', moment.time && h('b', time(moment.time, { millis: true })), h('span.quiet', moment.event ? `event #${moment.position}` : moment.what)),
    moment.event && fields(moment.event),
    moment.effects.map(effectView),
    quiet && h('p.quiet', moment.event ? 'Added to the window.' : 'Nothing to report.'),
    moment.records.map(made => outcome(made)),
    moment.truncated && h('p.quiet', 'And more, which is left out.'));
}

const outcome = (record, remark) =>
  h('p.outcome', { class: toneOf(record) }, kindBadge(record), h('b', gist(record)), remark && h('span.push.quiet', remark));

function effectView({ what, text, why, start, end, attempts = [] }) {
  if (start) text = text.replace(`${start} to ${end}`, `${clock(start)} to ${clock(end)}`);
  const at = why ? text.lastIndexOf(why) : -1;
  const sentence = at < 0 ? withAttempts(text, attempts)
    : [withAttempts(text.slice(0, at), attempts), h('code', printable(why)), printable(text.slice(at + why.length))];
  return h('p.effect', badge(effectTones[what] ?? 'muted', what), h('span', { class: !effectTones[what] && 'quiet' }, sentence));
}

// The sentence names its attempts in brackets, with each event's position. Here they are short, with that as their title.
function withAttempts(text, attempts) {
  const short = attempt => attempt.map(({ step, count, positions }) => (count > 1 ? `${step} ×${count}` : `${step} #${positions[0]}`)).join(' › ');
  return printable(text).split(/\[([^\]]* #\d+)\]/).map((part, i) => {
    const attempt = attempts[(i - 1) / 2];
    if (attempt) return h('span.attempt', { title: part }, short(attempt));
    return i % 2 ? `[${part}]` : part;
  });
}
