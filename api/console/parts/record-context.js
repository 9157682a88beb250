// What an open record does not hold itself: its rule's description, what became of its alert, and why an event was late.
import { get, outlast, rulePath } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { between, duration, printable } from '../lib/format.js';
import { onStatus } from '../lib/monitor.js';
import { ending, lateness, recovered } from '../lib/record-words.js';
import { repeat } from '../lib/timing.js';
import { badge, notice, time } from './widgets.js';

// linkTo gives the address of another record.
export function recordContext(record, linkTo, signal) {
  return [
    record.kind === 'late' && whyLate(record, signal),
    record.kind === 'resolved' && endOf(record, linkTo),
    (record.firing || record.kind === 'reminder' || (record.kind === 'match' && record.window)) && alertState(record, linkTo, signal),
    record.rule && description(record.rule, signal), // last, since it comes late and would move the links from under the pointer
  ];
}

function description(id, signal) {
  const element = h('p.description.quiet');
  outlast(signal, () => get(rulePath(id, '/status'), { signal }), () => {})
    .then(rule => patch(element, printable(rule.description ?? '')), () => {}); // a rule that has been deleted has none
  return element;
}

function whyLate(record, signal) {
  const element = h('div');
  const behind = lateness(record);
  const code = text => h('code', text);
  onStatus(signal, ({ status }) => {
    const source = status?.sources.find(({ name }) => name === record.source);
    const allowed = source?.outOfOrdernessSeconds;
    const enough = `${Math.floor(allowed + behind) + 1}s`;
    const older = source?.countedSince && between(source.countedSince, record.watermark) < -allowed - 1;
    patch(element, notice('warn',
      h('p', h('b', 'This event was not matched. '), `It came when matching had gone ${duration(behind)} past its time. Only a window whose `,
        code('allowedLateness'), ' is long enough takes such an event.'),
      source && h('p', `Its source allows events to be ${duration(allowed)} out of order. ${older ? 'If it did so then too, this' : 'This'} one needed at least `,
        code(`time: {outOfOrderness: ${enough}}`), ', or ', code(`--out-of-orderness ${enough}`), '. Every alert then comes that long after its event.')));
  });
  return element;
}

const endOf = (record, linkTo) => notice(recovered(record) ? 'good' : 'info',
  recovered(record) ? 'The alert is over. ' : 'The alert has ended, but the trouble may go on. ', h('a', { href: linkTo(record.match) }, 'Open its match'));

// A window rule with for but no resolve fires too, though its match does not say so and no record ends it.
function alertState(record, linkTo, signal) {
  const match = record.match ?? record.id;
  const element = h('.stack.alert-state');
  const known = new AbortController();
  let hadFired = Boolean(record.firing || record.match);
  const line = (tone, ...parts) => h('p.outcome', { class: tone }, parts, record.match && h('a', { href: linkTo(match) }, 'Open its match'));
  const firing = alert => line('bad', h('b.toned', 'Still firing'), h('span', 'since ', time(alert.since)), alert.silenced && badge('muted', 'silenced'));
  const ended = end => line(recovered(end) ? 'good' : 'muted', h('b.toned', ending(end)),
    h('span', 'at ', time(end.time), !record.match && `, after ${duration(Math.max(between(record.time, end.time), 0))}`),
    h('a.push', { href: linkTo(end.id) }, 'Open its end'));

  async function look() {
    try {
      const { records: [end] } = await get('v1/records', { query: { match, kind: record.shadow ? 'shadow' : 'resolved', newest: true, limit: 1 }, signal });
      if (end?.kind === 'resolved') {
        known.abort();
        patch(element, ended(end));
        return;
      }
      const { alerts: [alert] } = await get('v1/alerts', { query: { rule: record.rule, match }, signal });
      hadFired ||= Boolean(alert);
      if (!alert && !hadFired) known.abort();
      patch(element, alert ? firing(alert) : hadFired && line('muted', h('b', 'No longer firing'), 'No record of its end is stored.'));
    } catch (error) {
      if (!signal.aborted) patch(element, hadFired && line('warn', h('b', 'It is not known whether this has ended'), printable(error.message)));
    }
  }

  repeat(2000, AbortSignal.any([signal, known.signal]), look);
  return element;
}
