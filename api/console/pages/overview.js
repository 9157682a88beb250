// The whole service at a glance.
import { call, token } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { between, bytes, compact, count, counted, duration, figure, printable } from '../lib/format.js';
import { sinkHealth, sourceHealth, troubles } from '../lib/health.js';
import { countedSince, gauges, onStatus, reporting, total, watermarkDelay } from '../lib/monitor.js';
import { may } from '../lib/rights.js';
import { link, ruleLink } from '../lib/route.js';
import { legend, lineChart, ranking } from '../parts/charts.js';
import { action, toast } from '../parts/dialogs.js';
import { recentRecords } from '../parts/recent-records.js';
import { card, empty, heading, health, loading, notice, table } from '../parts/widgets.js';

export function overviewPage({ signal }) {
  const [top, busiest, bottom] = [h('.stack', loading()), h('.stack.even'), h('.stack')];
  onStatus(signal, ({ status, samples }) => {
    if (!status) return;
    const about = `${counted(status.rules.length, 'rule')} on ${counted(new Set(status.sources.map(s => s.name)).size, 'source')}, up for ${duration(Math.round(between(status.started, Date.now())))}`;
    patch(top, heading('Overview', about), h('.stack.tight', concerns(status)), h('.panels', panels(status, samples)));
    patch(busiest, busiestRules(reporting(status.rules)));
    patch(bottom, status.nodes && nodes(status), sources(status.sources), sinks(status.sinks ?? []), checkpoints(status.sources));
  });
  return [top, h('.columns', recentRecords('Latest matches', { kind: 'match' }, 'Each alert shows here as it is made.', signal), busiest), bottom];
}

const isPartition = source => source.partition !== undefined;
const unitName = source => [h('b', source.name), isPartition(source) && [' ', h('span.quiet', `partition ${source.partition}`)]];
// A unit that is moving, or whose node does not answer, comes with no figures.
const isKnown = source => Boolean(source.stream);
const figureOf = field => source => (isKnown(source) ? count(source[field]) : '–');

// A file that cannot be read has no line.
const placed = ({ file, line, message }) => (file ? `${file}${line > 0 ? `:${line}` : ''}: ${message}` : message);

function concerns(status) {
  const troubled = status.rules.filter(figures => troubles({}, figures).length).length + (status.stoppedRules?.length ?? 0);
  const heldUp = [...new Set([...status.sources.map(s => s.error && `${isPartition(s) ? 'partitions of' : 'the source'} ${s.name}`),
    ...status.sources.map(s => s.checkpoints.error && `checkpoints of ${s.name}`)])].filter(Boolean);
  const authorization = token() ? ' -H "Authorization: Bearer $TOKEN"' : '';
  const example = `curl ${new URL('v1/events', location.href)}${authorization} -d '{"ts": "${new Date().toISOString().slice(0, 16)}:00Z", "type": "hello"}'`;
  return [
    status.rules.length === 0 && status.sources.every(isKnown) && notice('info', 'No rule is running. ', may('edit') && [h('a', { href: link('new') }, 'Write one from a template'), '.']),
    status.sources.every(source => isKnown(source) && !source.position) &&
      notice('info', "No event has arrived yet. Publish JSON on a source's NATS subjects, or send one over HTTP:", h('pre.code.whole', example)),
    heldUp.length > 0 && notice('bad', h('b', 'Held up: '), `${heldUp.join(', ')}. The tables below say why.`),
    (status.warnings ?? []).map(warning => notice('warn', printable(warning))),
    troubled > 0 && notice('warn', h('a', { href: link('rules', { show: 'attention' }) }, `${counted(troubled, 'rule needs', 'rules need')} attention`), '.'),
    status.reload?.ok === false && notice('bad', h('b', 'The rule files did not load, so the earlier rules still run. '), 'Mend the files, and cepd reads them again.',
      h('ul', (status.reload.problems ?? [{ message: status.reload.error }]).slice(0, 5).map(p => h('li', printable(placed(p)))))),
    status.sources.flatMap(source => (source.recovery ?? []).map(note => notice('warn', h('b', `At the start of ${source.name}${isPartition(source) ? `, partition ${source.partition}` : ''}: `), printable(note)))),
  ];
}

function panels(status, samples) {
  const now = gauges(status);
  const [late, invalid, pending] = ['late', 'invalid', 'pending'].map(field => total(status.sources, field));
  const timed = status.sources.some(source => source.watermark);
  const panel = (title, value, note, lines, options) => {
    const series = lines.map(([name, colour, field]) => ({ name, colour, values: samples.map(sample => sample[field]) }));
    return h('section.card.panel', h('.toolbar', h('h2', title), series.length > 1 && legend(series)), h('p.reading', h('b', value), h('span', note)),
      lineChart({ label: `${title}, over the last minutes`, times: samples.map(sample => sample.at), series, ...options }));
  };
  const rate = samples.length ? `${compact(samples.at(-1).events)}/s` : '…';
  return [
    panel('Event rate', rate, `${figure(total(status.sources, 'messages'))} read ${countedSince()}`, [['Events/s', 'info', 'events']]),
    panel('Lag', duration(now.lag), `${figure(pending)} pending`, [['Lag', 'teal', 'lag']], { format: duration }),
    panel('Watermark delay', timed ? duration(now.delay) : '–', timed ? 'behind the clock' : 'no event yet', [['Delay', 'teal', 'delay']], { format: duration }),
    panel('Matches', figure(total(reporting(status.rules), 'matches')), [`${countedSince()}; `, h('a', { href: link('alerts') }, `${figure(total(reporting(status.rules), 'firing'))} firing now`)],
      [['Matches/s', 'bad', 'matches'], ['Timeouts/s', 'warn', 'timeouts']]),
    panel('Open attempts', figure(now.attempts), `${counted(total(status.rules, 'keys'), 'key')} with state`, [['Attempts', 'info', 'attempts']], { least: 2 }),
    panel('Late and invalid', figure(late + invalid),
      [h('a', { href: link('records', { kind: 'late' }) }, `${figure(late)} late`), ', ', h('a', { href: link('records', { kind: 'invalid' }) }, `${figure(invalid)} invalid`), ` ${countedSince()}`],
      [['Late/s', 'violet', 'late'], ['Invalid/s', 'warn', 'invalid']]),
  ];
}

function busiestRules(rules) {
  const rows = rules.filter(rule => rule.matches > 0).sort((a, b) => b.matches - a.matches).slice(0, 9)
    .map(rule => ({ id: rule.id, name: h('a', { href: ruleLink(rule.id) }, rule.id), value: rule.matches }));
  return card('Rules with the most matches', [rows.length > 0 && h('span', countedSince()), h('a', { href: link('rules') }, 'See all')],
    rows.length ? h('.padded', ranking(rows, 'info')) : empty(`None has matched ${countedSince()}`, 'To see why, open a rule and explain one of its keys.'));
}

const withReason = ({ reason, ...state }) => [health(state), reason && h('p.quiet.reason', reason)];
const stateOf = (error, trouble, fine) => withReason(error ? { tone: 'bad', text: trouble, reason: printable(error) } : { tone: 'good', text: fine });

const nodes = status => card(`Nodes of ${status.cluster}`, null, table([
  { title: 'Node', cell: n => [h('b', n.name), n.name === status.node && [' ', h('span.quiet', 'this one')]] },
  { title: 'State', cell: n => stateOf(n.error, 'Held up', n.units.length ? 'Working' : 'Standing by') },
  { title: 'Units', cell: n => n.units.join(', ') || '–' },
  { title: 'Pending', class: 'number', cell: n => count(total(status.sources.filter(s => s.node === n.name), 'pending')) },
  { title: 'Sinks', class: 'wide', cell: n => n.sinks.join(', ') || '–' },
  { title: 'Rule files', class: 'wide', cell: n => (!n.ruleFiles ? '–' : n.ruleFiles === status.ruleFiles ? 'In force' : 'Not in force') },
], status.nodes));

const sources = all => card('Sources', `counted ${countedSince()}`, table([
  { title: 'Source', cell: unitName },
  { title: 'State', cell: s => withReason(sourceHealth(s)) },
  ...(all.some(s => s.node) ? [{ title: 'Node', class: 'wide', cell: s => s.node ?? '–' }] : []),
  { title: 'Stream', class: 'wide', cell: s => h('code', s.stream) },
  { title: 'Position', class: 'number wide', cell: figureOf('position') },
  { title: 'Pending', class: 'number', cell: figureOf('pending') },
  { title: 'Delay', class: 'number', cell: s => (s.watermark ? duration(watermarkDelay(s)) : '–') },
  ...[['Buffered', 'buffered'], ['Late', 'late'], ['Invalid', 'invalid'], ['Duplicates', 'duplicates'], ['Records', 'records']]
    .map(([title, field]) => ({ title, class: 'number wide', cell: figureOf(field) })),
], all));

const takeCheckpoint = action(() => call('POST', 'v1/checkpoints').then(() => toast('good', 'Took a checkpoint.')));

function checkpoints(all) {
  const last = show => ({ checkpoints: { last: taken } }) => (taken ? show(taken) : '–');
  const state = s => (s.checkpoints.last || s.checkpoints.error
    ? stateOf(s.checkpoints.error, 'Failing', 'Stored')
    : health({ tone: 'muted', text: isKnown(s) ? 'None yet' : 'Not known' }));
  return card('Checkpoints', may('admin') && h('button.small', { onclick: takeCheckpoint }, 'Take one now'), table([
    { title: 'Source', cell: unitName },
    { title: 'State', cell: state },
    { title: 'Age', class: 'number', cell: last(c => duration(Math.round(c.ageSeconds))) },
    { title: 'Wrote', class: 'number', cell: last(c => bytes(c.bytes)) },
    { title: 'Took', class: 'number wide', cell: last(c => duration(c.durationSeconds)) },
    { title: 'Failed', class: 'number wide', cell: s => count(s.checkpoints.failed) },
  ], all));
}

const undelivered = s => `${count(s.refused)} refused, ${count(s.lost)} lost${s.lastError ? `. The last error: ${s.lastError}` : ''}`;

const sinks = all => card('Sinks', null, all.length === 0
  ? h('p.padded.quiet', 'None. Add ', h('code', 'sinks:'), ' to the configuration to send alerts to a webhook, Slack or Alertmanager.')
  : table([
    { title: 'Sink', cell: s => [h('b', s.name), ' ', h('span.quiet', s.format)] },
    { title: 'State', cell: s => withReason(sinkHealth(s)) },
    { title: 'Pending', class: 'number', cell: s => count(s.pending) },
    { title: 'Delivered', class: 'number wide', cell: s => count(s.delivered) },
    { title: 'Silenced', class: 'number wide', cell: s => count(s.silenced) },
    { title: 'Refused or lost', class: 'number', cell: s => h('span', { class: s.refused + s.lost > 0 && 'bad toned', title: undelivered(s) }, count(s.refused + s.lost)) },
  ], all));
