// An explanation: each event and deadline of one key, and what it did.
import { call } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { clock, count, counted, printable } from '../lib/format.js';
import { gist, toneOf } from '../lib/record-words.js';
import { keyState } from './key-state.js';
import { eventFields, fields, kindBadge } from './record-view.js';
import { badge, failure, notes, notice, time } from './widgets.js';

const effectTones = {
  taken: 'info', updated: 'info', holds: 'good', negated: 'bad', broken: 'bad', ended: 'bad', late: 'violet', duplicate: 'violet',
  refused: 'warn', expired: 'warn', timeout: 'warn', suppressed: 'warn', undecided: 'warn', skipped: 'warn', held: 'teal', pending: 'teal', waiting: 'teal',
  paused: 'warn', absent: 'warn', warming: 'teal', uncovered: 'warn', change: 'violet', recorded: 'warn', unpublished: 'warn', unconfirmed: 'warn',
};

// The why of these is words, and no condition.
const plainCauses = ['paused', 'absent', 'warming', 'uncovered', 'change'];

// A window's moments are much alike, so fewer of them show at first.
const unfolded = 30, unfoldedInWindow = 4, pageOfMoments = 200;

// explain asks about a live rule, or a text. All of the question but the text and the signal is the route's parameters.
export const explain = ({ text, signal, ...query }) => call('POST', 'v1/explain', { query, body: text, signal });

export const tally = x => `${counted(x.events, 'event')}, ${counted(x.matches, 'match', 'matches')}, ${counted(x.timeouts, 'timeout')}`;

// explanationView leads with the record that the question is about, and folds what is far from it.
export function explanationView(x, question) {
  const { until, record: id } = question;
  // Times are compared as texts, which keeps their nanoseconds.
  const soughtIn = moment => moment.records.find(record => (id ? record.id === id : record.time === until));
  const end = x.moments.findLastIndex(soughtIn);
  const sought = end >= 0 && soughtIn(x.moments[end]);
  const replayed = sought && x.moments[end].what !== 'recorded';
  const begun = sought ? x.moments.findIndex(moment => Date.parse(moment.time) >= Date.parse(sought.start ?? sought.time)) : 0;
  const latest = (sought ? end : x.moments.length) - (sought?.window ? unfoldedInWindow : unfolded);
  const first = Math.max(begun, sought?.events || question.lost ? 0 : latest, 0);
  const open = x.open && keyState(x.open);
  return h('.stack',
    x.caveats?.length > 0 && h('.caveats', notice(x.whatIf && x.caveats.length === 1 ? 'info' : 'warn', x.caveats.map(caveat => h('p', printable(caveat))))),
    until && !sought && x.moments.length > 0 && notice('info', 'In this replay, the rule makes no record for the key at ', time(until), '.'),
    sought && outcome(sought, replayed ? 'Below is how this came about.' : 'The replay does not make this record.'),
    x.moments.length > 0 && h('ol.timeline',
      earlier(x, question),
      first > 0 && folded(counted(first, 'earlier moment'), x.moments.slice(0, first), question),
      momentViews(x.moments.slice(first), question)),
    open && h('.stack.tight', h('h3', 'Where the history ends'), open),
    notes(x.notes));
}

// loader is an item with a button, which replaces it by the items that load returns.
function loader(words, load, ...content) {
  const problem = h('div');
  async function onclick({ currentTarget: button }) {
    button.disabled = true;
    try {
      item.replaceWith(...h('ol', await load()).childNodes);
    } catch (error) {
      button.disabled = false;
      problem.replaceChildren(failure(error) ?? '');
    }
  }
  const item = h('li.muted', content, h('div', h('button.small', { onclick }, words)), problem);
  return item;
}

const earlier = (x, question) => x.omitted > 0 && loader('Show earlier moments', async () => {
  const page = await explain({ ...question, through: x.earlier });
  return [earlier(page, question), momentViews(page.moments, question)];
}, h('header', `${counted(x.omitted, 'moment comes', 'moments come')} before these`));

// foldView lists a fold's moments from the last one back, a page at a time.
function foldView({ count: left, last }, question, ...content) {
  const limit = Math.min(left, pageOfMoments);
  return loader(left > limit ? `Show the last ${count(limit)}` : 'Show them', async () => {
    const page = await explain({ ...question, through: last, unfold: true, limit });
    const moments = page.moments.filter(moment => moment.what !== 'recorded');
    const rest = page.earlier ? left - moments.length : 0;
    return [rest > 0 && foldView({ count: rest, last: page.earlier }, question, h('header', `${counted(rest, 'more moment is', 'more moments are')} folded`)),
      moments.map(moment => momentView(moment, question))];
  }, ...content);
}

const momentViews = (moments, question) => runs(moments).map(run => (run.length > 2 ? folded(`${counted(run.length, 'event')} filtered out`, run, question)
  : run.map(moment => momentView(moment, question))));

// runs keeps neighbours that the filter refused together.
function runs(moments) {
  const all = [];
  for (const moment of moments) {
    if (moment.what === 'filtered' && moment.records.length === 0 && all.at(-1)?.[0].what === 'filtered') all.at(-1).push(moment);
    else all.push([moment]);
  }
  return all;
}

const folded = (summary, moments, question) =>
  h('li.muted', h('details.fold', h('summary', summary), h('ol.timeline', moments.map(moment => momentView(moment, question)))));

function momentView(moment, question) {
  const { fold, event } = moment;
  const when = moment.time && h('b', time(moment.time, { millis: true }));
  if (fold) {
    return foldView(fold, question,
      h('header', when, h('span.quiet', `${counted(fold.count, 'moment')} up to `, time(fold.to, { millis: true }), fold.records > 0 && `, with ${counted(fold.records, 'record')}`)),
      moment.effects.map(effectView));
  }
  const [record] = moment.records;
  const tone = record ? toneOf(record) : moment.effects.map(effect => effectTones[effect.what]).find(Boolean) ?? 'muted';
  const quiet = moment.effects.length + moment.records.length === 0;
  return h('li', { class: record ? `${tone} solid` : tone },
    h('header', when, h('span.quiet', event ? `${moment.isRecord ? 'record' : moment.isRow ? 'row' : 'event'} #${moment.position}` : moment.what)),
    event && (moment.isRecord ? inputRecord(event) : eventFields(event)),
    moment.features && [h('p.quiet.small-print', 'Read of features'), fields(moment.features)],
    moment.effects.map(effectView),
    quiet && h('p.quiet', event ? 'Added to the window.' : 'Nothing to report.'),
    moment.records.map(made => outcome(made)),
    moment.truncated && h('p.quiet', 'And more, which is left out.'));
}

const inputRecord = ({ rule, kind, key, data, labels, _fields }) =>
  eventFields(Object.fromEntries(Object.entries({ rule, kind, key, data, labels, _fields }).filter(([, value]) => value !== undefined)));

const outcome = (record, remark) =>
  h('p.outcome', { class: toneOf(record) }, kindBadge(record), h('b', gist(record)), remark && h('span.push.quiet', remark));

function effectView({ what, text, why, start, end, attempts = [] }) {
  if (start) text = text.replace(`${start} to ${end}`, `${clock(start)} to ${clock(end)}`);
  const at = why && !plainCauses.includes(what) ? text.lastIndexOf(why) : -1;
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
