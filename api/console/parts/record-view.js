// The pieces in which a record is shown wherever it appears, and the links that lead on from it.
import { h } from '../lib/dom.js';
import { briefClock, counted, keyText, keyTexts, printable, shorten, valueText } from '../lib/format.js';
import { isContainer } from '../lib/json.js';
import { headline, kindText, particulars, toneOf } from '../lib/record-words.js';
import { link, ruleLink } from '../lib/route.js';
import { badge } from './widgets.js';

const shownFields = 40, shownValue = 300;

export const kindBadge = record => badge(toneOf(record), record.shadow ? 'shadow' : kindText(record), record.shadow && `A shadow rule's ${record.kind}`);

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

// A row with a headline has two lines. Its state is filled in once it is known whether its alert has ended.
export function recordRow(record, attributes) {
  const lead = shorten(headline(record), shownValue);
  const about = [
    h('span.subject.clip', record.rule ?? record.source), h('span.key.mono.clip', shorten(keyText(record.key), shownValue)),
    h('span.gist.quiet.clip', particulars(record)),
  ];
  return h('li', { 'data-id': record.id }, h('a', attributes,
    h('time', { title: record.time }, record.time ? briefClock(record.time) : `#${record.position ?? record.from ?? ''}`),
    h('span.kind', kindBadge(record), h('span.state')), lead ? [h('span.lead.clip', { title: lead }, lead), h('span.about', about)] : about));
}

// keyParts is a key as a query has it. A rule without a key has an empty text in its records, and no part here.
export const keyParts = key => (key === '' ? [] : keyTexts(key));

export const recordLink = (id, filter = {}) => link('records', { ...filter, id });
export const historyLink = ({ rule, key }, id) => recordLink(id, { rule, key: keyParts(key) });

export const canExplain = record => Boolean(record.rule) && record.kind !== 'overflow';

export function explainLink(record) {
  const day = 86_400_000;
  const start = Date.parse(record.start ?? record.since ?? record.time);
  const since = Date.now() - start < day / 2 ? null : new Date(start - day).toISOString();
  return ruleLink(record.rule, 'explain', { key: keyTexts(record.key), since, until: record.time, record: record.id });
}
