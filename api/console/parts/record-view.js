// One record: as a row, and in full with its events on a timeline.
import { h } from '../lib/dom.js';
import { between, briefClock, count, counted, duration, keyText, printable, shorten, valueText } from '../lib/format.js';
import { isContainer, stringify } from '../lib/json.js';
import { link, ruleLink } from '../lib/route.js';
import { copy } from './dialogs.js';
import { highlight } from './highlight.js';
import { icon } from './icons.js';
import { badge, facts, labels, notice, time } from './widgets.js';

const kindTones = { match: 'bad', timeout: 'warn', resolved: 'good', late: 'violet', invalid: 'violet', overflow: 'warn', gap: 'warn', stalled: 'warn' };
const stepTones = ['info', 'violet', 'teal', 'warn'];
const shownPerStep = 20, shownFields = 40, shownValue = 300;

export const toneOf = record => (record.shadow ? 'muted' : kindTones[record.kind] ?? 'muted');
export const kindBadge = record => badge(toneOf(record), record.shadow ? 'shadow' : record.kind, record.shadow && `A shadow rule's ${record.kind}`);

export function fields(object) {
  if (!isContainer(object)) return h('.fields', valueText(object));
  const all = Object.entries(object);
  return h('.fields', all.slice(0, shownFields).map(([name, value]) => h('span', h('i', printable(name), ' '), shorten(valueText(value), shownValue))),
    all.length > shownFields && h('i', `and ${counted(all.length - shownFields, 'more field')}`));
}

// eventFields sets the values that a rule has worked out apart from those that the event came with.
export function eventFields(event) {
  if (!isContainer(event) || !isContainer(event._fields)) return fields(event);
  const { _fields: worked, ...own } = event;
  return [fields(own), h('p.quiet.small-print', 'Worked out by the rule'), fields(worked)];
}

// gist says in one line what a record has beside its kind, rule and key.
export function gist(record) {
  if (record.kind === 'timeout') return `was waiting for ${(record.waitingFor ?? []).join(' or ')}`;
  if (record.kind === 'late') return `${duration(between(record.time, record.watermark))} behind the watermark`;
  if (record.kind === 'overflow') return `${count(record.dropped)} dropped at the limit on ${record.reason}`;
  if (record.kind === 'resolved') return 'the alert has ended';
  const pairs = record.data ? Object.entries(record.data).map(([name, value]) => `${name}=${valueText(value)}`)
    : Object.entries(record.events ?? {}).map(([step, events]) => `${step} ×${events.length}`);
  return shorten(printable(record.reason ?? pairs.join(', ')), shownValue);
}

export const recordLink = ({ record, after }, { kind, rule, text }) =>
  link('records', { kind: kind || null, rule: rule || null, q: text || null, record: record.id, after });

export const recordRow = (record, attributes) => h('li', h('a', attributes,
  h('time', { title: record.time }, record.time ? briefClock(record.time) : `#${record.position ?? record.from ?? ''}`), kindBadge(record),
  h('span.subject.clip', record.rule ?? record.source), h('span.key.mono.clip', shorten(keyText(record.key), shownValue)),
  h('span.gist.quiet.clip', gist(record))));

export const canExplain = record => Boolean(record.rule) && record.kind !== 'overflow';

export function explainLink(record) {
  const day = 86_400_000;
  const start = Date.parse(record.start ?? record.time);
  const since = Date.now() - start < day / 2 ? null : new Date(start - day).toISOString();
  return ruleLink(record.rule, 'explain', { key: record.key, since, until: record.time, version: record.version });
}

export function recordDetail(record) {
  const span = record.window ?? (record.start && { start: record.start, end: record.time });
  return h('.stack',
    record.truncated && notice('warn', 'This record was too large, and has been cut.'),
    facts([
      ['Key', keyText(record.key) && h('span.mono', keyText(record.key))],
      ['Time', record.time && time(record.time, { millis: true })],
      [record.window ? 'Window' : 'Spans', span && duration(between(span.start, span.end))],
      ['Version', record.version], ['Position', record.position], ['Update', record.update],
      ['Held back before it', record.suppressed], ['Ends the match', record.match && h('span.mono', record.match)],
      ['Labels', record.labels && h('.toolbar', labels(record.labels))],
    ]),
    record.data && section('Data', fields(record.data)),
    record.events && section('Timeline', timeline(record)),
    record.window && section('Window', h('p', time(record.window.start), ' to ', time(record.window.end))),
    !record.events && !record.window && h('p.sentence', gist(record)),
    record.event && section('Event', fields(record.event)),
    record.raw && section('Message', h('pre.code', printable(record.raw))),
    rawJSON(record));
}

const section = (title, body) => h('.stack.tight', h('h3', title), body);

// The text is only made when it is asked for, since a record can have a megabyte.
function rawJSON(record) {
  const text = h('pre.code');
  const show = () => text.replaceChildren(...stringify(record, '  ').split('\n').flatMap(line => [...highlight(printable(line)), '\n']));
  return h('details', h('summary', { onclick: show }, 'JSON'),
    h('.stack.tight', text, h('div', h('button.small', { onclick: () => copy(stringify(record)) }, icon('copy'), 'Copy'))));
}

// A record does not say which field a source takes the time from, so this tries the usual ones, and the timeline checks the result.
function timeOf(event) {
  const stamp = event.timestamp ?? event.ts ?? event.time ?? event['@timestamp'];
  const number = Number(String(stamp));
  if (Number.isNaN(number)) return Date.parse(stamp);
  return number * [[1e11, 1e3], [1e14, 1], [1e17, 1e-3], [Infinity, 1e-6]].find(([under]) => number <= under)[1];
}

function timeline(record) {
  const [start, end] = [Date.parse(record.start), Date.parse(record.time)];
  const items = Object.entries(record.events).flatMap(([step, events], n) => events
    .map((event, i) => ({ step, event, i, of: events.length, at: timeOf(event), tone: stepTones[n % stepTones.length] }))
    .filter(({ i, of }) => i < shownPerStep / 2 || i >= of - shownPerStep / 2));
  const timed = items.every(({ at }) => at >= start - 1 && at <= end + 1);
  if (timed) items.sort((a, b) => a.at - b.at); // the steps of a repeating group take turns
  const offset = at => h('span.quiet', `+${duration(Math.max(Math.round(at - start), 0) / 1000)}`);
  const dot = ({ at, tone }) => h('span', { class: tone, style: { left: `${(100 * (at - start)) / (end - start)}%` } });
  return [
    timed && end > start && h('.strip', { 'aria-hidden': 'true' }, [{ at: end, tone: toneOf(record) }, ...items].map(dot)),
    h('ol.timeline',
      items.map(({ step, event, i, of, at, tone }) => h('li', { class: tone },
        h('header', h('b.toned', step), of > 1 && h('span.quiet', `${count(i + 1)} of ${count(of)}`),
          of > shownPerStep && i === of - shownPerStep / 2 && badge('muted', `${count(of - shownPerStep)} before this are in the JSON`),
          timed && [h('span.push.quiet', time(new Date(at).toISOString(), { millis: true })), offset(at)]),
        eventFields(event))),
      h('li.solid', { class: toneOf(record) }, h('header', h('b.toned', record.kind), record.kind === 'timeout' && gist(record),
        h('span.push.quiet', time(record.time, { millis: true })), offset(end)))),
  ];
}
