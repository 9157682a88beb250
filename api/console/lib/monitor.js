// Polls the service's status for all pages, and keeps its last few minutes for the charts.
import { get } from './client.js';
import { between, clock } from './format.js';
import { repeat, sleep } from './timing.js';

const interval = 2000, smoothedPolls = 5, keptMs = 5 * 60_000, keptRuleRates = 30;

// A poll that has had no answer for so long shows as a warning, at most four seconds after the service began to hang.
const patienceMs = 2000;

// The first polls come sooner, so that the charts have lines at once.
const firstWaits = [500, 500, 1000];

// A sample has the time, rates a second over the last few polls, and gauges. ruleRates maps an id to its last event rates.
// error is why the last poll failed, and overdue says that the present one is taking too long.
export const monitor = { status: null, error: null, overdue: false, samples: [], ruleRates: new Map() };

const changes = new EventTarget();
let polls = [];

// onPoll calls show after each poll from now on. It suits a page that has just fetched something newer than the last.
export const onPoll = (signal, show) => changes.addEventListener('change', () => show(monitor), { signal });

// onStatus also calls it now, if there has been a poll.
export function onStatus(signal, show) {
  onPoll(signal, show);
  if (monitor.status || monitor.error || monitor.overdue) show(monitor);
}

export const total = (items, field) => items.reduce((sum, item) => sum + item[field], 0);

// reporting picks the rules whose matches and alerts reach somebody, which alone count in totals.
export const reporting = rules => rules.filter(rule => !rule.unreported && !rule.shadow);

export const forgetService = () => Object.assign(monitor, { status: null, error: null, overdue: false });

export async function watchService(signal) {
  forgetService();
  for (const wait of firstWaits) {
    await poll(signal);
    await sleep(wait, signal);
  }
  repeat(interval, signal, () => poll(signal));
}

function announce(overdue) {
  monitor.overdue = overdue;
  changes.dispatchEvent(new Event('change'));
}

async function poll(signal) {
  const patience = setTimeout(() => signal.aborted || announce(true), patienceMs);
  try {
    record(await get('v1/status', { signal: AbortSignal.any([signal, AbortSignal.timeout(15_000)]) }), Date.now());
  } catch (error) {
    if (signal.aborted) return;
    monitor.error = error;
  } finally {
    clearTimeout(patience);
  }
  announce(false);
}

// serviceTrouble returns a health if what the pages show may be out of date.
export function serviceTrouble({ status, error, overdue } = monitor) {
  if (error) return { tone: 'bad', text: 'Offline' };
  if (overdue) return { tone: 'warn', text: 'No answer' };
  return status?.ready === false ? { tone: 'warn', text: 'Not ready' } : null;
}

// countedSince says when the counters of one source began, or of all. Each unit's begin when it starts or moves.
export function countedSince(name) {
  const times = (monitor.status?.sources ?? []).filter(s => s.countedSince && (!name || s.name === name)).map(s => Date.parse(s.countedSince));
  if (times.length === 0) return 'since the last start';
  const last = Math.max(...times);
  return `since ${clock(last)}${last - Math.min(...times) > 5000 ? ' or earlier' : ''}`;
}

function record(status, at) {
  // A restart sets the counters back.
  polls = polls.filter(earlier => earlier.status.started === status.started).slice(-smoothedPolls);
  if (polls.length > 0) {
    const { status: before, at: then } = polls[0];
    const rate = (now, earlier) => Math.max(now - earlier, 0) / ((at - then) / 1000);
    const sourceRate = field => rate(total(status.sources, field), total(before.sources, field));
    const earlier = new Map(before.rules.map(rule => [rule.id, rule]));
    const ruleRate = (rule, field) => rate(rule[field], (earlier.get(rule.id) ?? rule)[field]);
    const rulesRate = field => reporting(status.rules).reduce((sum, rule) => sum + ruleRate(rule, field), 0);
    monitor.samples = [...monitor.samples.filter(sample => sample.at > at - keptMs), {
      at, events: sourceRate('messages'), late: sourceRate('late'), invalid: sourceRate('invalid'),
      matches: rulesRate('matches'), timeouts: rulesRate('timeouts'), ...gauges(status, at),
    }];
    monitor.ruleRates = new Map(status.rules.map(rule =>
      [rule.id, [...(monitor.ruleRates.get(rule.id) ?? []), ruleRate(rule, 'events')].slice(-keptRuleRates)]));
  }
  Object.assign(monitor, { status, error: null });
  polls.push({ status, at });
}

export const gauges = (status, at = polls.at(-1).at) => ({
  lag: Math.max(0, ...status.sources.map(source => source.lagSeconds)),
  delay: Math.max(0, ...status.sources.map(source => watermarkDelay(source, at) ?? 0)),
  attempts: total(status.rules, 'attempts'),
});

export const watermarkDelay = (source, at = polls.at(-1).at) => (source.watermark ? Math.max(between(source.watermark, at), 0) : null);
