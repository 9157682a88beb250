// One record in full, with its events on a timeline.
import { h } from '../lib/dom.js';
import { between, count, duration, keyText, printable } from '../lib/format.js';
import { stringify } from '../lib/json.js';
import { gist, headline, particulars, toneOf } from '../lib/record-words.js';
import { copy } from './dialogs.js';
import { highlight } from './highlight.js';
import { icon } from './icons.js';
import { eventFields, fields } from './record-view.js';
import { badge, facts, labels, notice, time } from './widgets.js';

const stepTones = ['info', 'violet', 'teal', 'warn'];
const shownPerStep = 20;

// context is what the record does not hold itself, such as its rule's description.
export function recordDetail(record, context) {
  const span = record.window ?? (record.start && { start: record.start, end: record.time });
  return h('.stack',
    headline(record) && h('p.headline', headline(record)),
    context,
    record.truncated && notice('warn', 'This record was too large, and has been cut.'),
    facts([
      ['Key', keyText(record.key) && h('span.mono', keyText(record.key))],
      ['Time', record.time && time(record.time, { millis: true })],
      ['Watermark', record.watermark && time(record.watermark, { millis: true })],
      [record.window ? 'Window' : 'Spans', span && duration(between(span.start, span.end))],
      ['Version', record.version], ['Position', record.position], ['Element', record.element],
      ['Update', record.update], ['Held back before it', record.suppressed],
      ['Labels', record.labels && h('.toolbar', labels(record.labels))],
    ]),
    record.data && section('Data', fields(record.data)),
    record.events && section('Timeline', timeline(record)),
    record.window && section('Window', h('p', time(record.window.start), ' to ', time(record.window.end))),
    record.reason && record.kind !== 'resolved' && h('p.sentence', gist(record)),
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
      h('li.solid', { class: toneOf(record) }, h('header', h('b.toned', record.kind), record.waitingFor && particulars({ waitingFor: record.waitingFor }),
        h('span.push.quiet', time(record.time, { millis: true })), offset(end)))),
  ];
}
