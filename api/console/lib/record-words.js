// What a record says in words, and the search for those words.
import { between, briefClock, count, duration, keyText, printable, shorten, valueText } from './format.js';
import { isContainer } from './json.js';

const longest = 300;
const kindTones = { match: 'bad', reminder: 'bad', timeout: 'warn', late: 'violet', invalid: 'violet', overflow: 'warn', gap: 'warn', stalled: 'warn' };

// Only the first of these is good news: after the others, the trouble may well go on.
const endings = {
  recovered: 'Recovered', expired: 'Expired, with no sign of recovery', edited: 'Ended by an edit of the rule or its input',
  paused: 'Ended by a pause of the rule or its input', deleted: 'Ended as the rule was deleted',
  evicted: 'Ended at the limit on state', unlisted: 'Ended as the key left its list',
};

export const recovered = record => record.kind === 'resolved' && record.reason === 'recovered';
export const ending = ({ reason }) => (Object.hasOwn(endings, reason) ? endings[reason] : 'Ended, for a reason that is not known');
export const kindText = record => (record.kind === 'resolved' && !recovered(record) ? 'ended' : record.kind);
export const lateness = record => between(record.time, record.watermark);

export function toneOf(record) {
  if (record.shadow) return 'muted';
  return recovered(record) ? 'good' : kindTones[record.kind] ?? 'muted';
}

// headline is what leads a record: its message, and for the end of an alert the reason. Many records have neither.
export const headline = record =>
  [record.kind === 'resolved' && ending(record), record.message && printable(record.message)].filter(Boolean).join(': ');

export const pairs = object => Object.entries(object ?? {}).map(([name, value]) => `${printable(name)}=${valueText(value)}`);

// particulars says in one line what a record has beside its kind, rule, key and headline.
export function particulars(record) {
  if (record.kind === 'late') return `not matched: ${duration(lateness(record))} too late`;
  if (record.kind === 'overflow') return `${count(record.dropped)} dropped at the limit on ${record.reason}`;
  if (record.waitingFor && !record.data) return `was waiting for ${record.waitingFor.join(' or ')}`;
  if (record.reason && record.kind !== 'resolved') return shorten(printable(record.reason), longest);
  const parts = record.data ? pairs(record.data) : Object.entries(record.events ?? {}).map(([step, events]) => `${printable(step)} ×${events.length}`);
  return shorten(parts.join(', '), longest);
}

// gist is for places that have one line for a record.
export const gist = record => shorten(headline(record), longest) || particulars(record);

// A row writes a field as name=value, and an open record as name value.
const plain = text => text.toLowerCase().replace(/[\s=]+/g, ' ').trim();

const joined = texts => texts.map(plain).join('\n');

const rowText = (record, tag) => joined([
  headline(record), record.time ? briefClock(record.time) : '', printable(record.description ?? ''), pairs(record.labels).join(' '),
  [record.kind, record.shadow ? 'shadow' : kindText(record), tag, record.rule ?? record.source, keyText(record.key), particulars(record)].filter(Boolean).join(' '),
]);

const detailText = record => joined([printable(record.raw ?? ''),
  ...[record.data, record.event, ...Object.values(record.events ?? {}).flat()].filter(isContainer).map(object => pairs(object).join(' '))]);

// searchFor returns a test of whether a record or an alert shows a text. An id is not shown, so only a whole one fits.
// A few characters turn up by chance in the ids and times of events, so there they must be a whole word.
// tagOf gives what a row shows that is not in its record.
export function searchFor(text, tagOf) {
  const sought = plain(text);
  const isShort = sought.length < 4 && /^\w+$/.test(sought);
  const inDetails = isShort ? details => new RegExp(`\\b${sought}\\b`).test(details) : details => details.includes(sought);
  return record => !sought || record.id === sought || record.match === sought || rowText(record, tagOf(record)).includes(sought) || inDetails(detailText(record));
}
