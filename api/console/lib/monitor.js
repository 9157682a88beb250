// Polls the service's status for all pages, and keeps its last few minutes for the charts.
import { get } from './client.js';
import { between } from './format.js';
import { repeat } from './timing.js';

const interval = 2000, keptMs = 5 * 60_000, keptRuleRates = 30;

// A sample has the time, rates a second since the poll before, and gauges. ruleRates maps an id to its last event rates.
export const monitor = { status: null, error: null, samples: [], ruleRates: new Map() };

const changes = new EventTarget();
let polledAt;

// onStatus calls show now, if there has been a poll, and after each one.
export function onStatus(signal, show) {
  changes.addEventListener('change', () => show(monitor), { signal });
  if (monitor.status || monitor.error) show(monitor);
}

export const total = (items, field) => items.reduce((sum, item) => sum + item[field], 0);

export function watchService(signal) {
  Object.assign(monitor, { status: null, error: null });
  repeat(interval, signal, async () => {
    try {
      record(await get('v1/status', { signal: AbortSignal.any([signal, AbortSignal.timeout(15_000)]) }), Date.now());
    } catch (error) {
      monitor.error = error;
    }
    if (!signal.aborted) changes.dispatchEvent(new Event('change'));
  });
}

function record(status, at) {
  const before = monitor.status;
  if (before?.started === status.started) { // a restart sets the counters back
    const rate = (now, then) => Math.max(now - then, 0) / ((at - polledAt) / 1000);
    const sourceRate = field => rate(total(status.sources, field), total(before.sources, field));
    const earlier = new Map(before.rules.map(rule => [rule.id, rule]));
    const ruleRate = (rule, field) => rate(rule[field], (earlier.get(rule.id) ?? rule)[field]);
    const rulesRate = field => status.rules.reduce((sum, rule) => sum + ruleRate(rule, field), 0);
    monitor.samples = [...monitor.samples.filter(sample => sample.at > at - keptMs), {
      at, events: sourceRate('messages'), late: sourceRate('late'), invalid: sourceRate('invalid'),
      matches: rulesRate('matches'), timeouts: rulesRate('timeouts'), ...gauges(status, at),
    }];
    monitor.ruleRates = new Map(status.rules.map(rule =>
      [rule.id, [...(monitor.ruleRates.get(rule.id) ?? []), ruleRate(rule, 'events')].slice(-keptRuleRates)]));
  }
  Object.assign(monitor, { status, error: null });
  polledAt = at;
}

export const gauges = (status, at = polledAt) => ({
  lag: Math.max(0, ...status.sources.map(source => source.lagSeconds)),
  delay: Math.max(0, ...status.sources.map(source => watermarkDelay(source, at) ?? 0)),
  attempts: total(status.rules, 'attempts'),
});

export const watermarkDelay = (source, at = polledAt) => (source.watermark ? Math.max(between(source.watermark, at), 0) : null);
