// One rule as it runs: its diagram, its figures, its records and its keys.
import { get, rulePath } from '../lib/client.js';
import { fill, h, patch } from '../lib/dom.js';
import { counted, figure, printable } from '../lib/format.js';
import { healthOf, troubles } from '../lib/health.js';
import { remember, ruleLink } from '../lib/route.js';
import { latest, repeat, sleep } from '../lib/timing.js';
import { diagram } from '../parts/diagram.js';
import { keyInputs, keyState, typedKey } from '../parts/key-state.js';
import { recentRecords } from '../parts/recent-records.js';
import { loadRule, ruleFrame } from '../parts/rule-frame.js';
import { card, failure, facts, labels, notice, onSubmit, time } from '../parts/widgets.js';

const interval = 2000;
const narrow = matchMedia('(max-width: 720px)');

export async function rulePage({ id, query, signal }) {
  const load = async () => {
    const rule = await loadRule(id, signal);
    return { rule, shape: rule.problems?.length ? null : await get(rulePath(id, '/steps'), { signal }) };
  };
  let loaded = await load();
  const live = h('.stack');
  const show = () => patch(live, h('.stack.tight', advice(loaded.rule)), loaded.shape && [figures(loaded), picture(loaded)]);
  sleep(interval, signal).then(() => repeat(interval, signal, async () => {
    try {
      loaded = await load();
      show();
    } catch (error) {
      if (error.status === 404) patch(live, failure(error)); // otherwise the bar above tells of an outage
    }
  }));
  narrow.addEventListener('change', show, { signal });
  show();
  return [ruleFrame(loaded.rule, '', signal), live, h('.columns.top',
    recentRecords('Latest records', { rule: id }, 'If you expected one, look its key up, and explain it.', signal),
    loaded.shape && keyLookup(id, loaded.shape.key, query.getAll('key'), signal))];
}

function advice(rule) {
  const { text, reason } = healthOf(rule, rule.health);
  const mend = words => h('a', { href: ruleLink(rule.id, 'edit') }, words);
  return [
    rule.paused && notice('info', 'This rule is paused, and sees no events. Resume it to go on.'),
    text === 'No events' && notice('info', reason),
    troubles(rule, rule.health).map(trouble => notice(trouble.tone, trouble.reason, ' ', mend('Open the text'), trouble.event && h('pre.code', printable(trouble.event)))),
    rule.warnings?.length > 0 && notice('warn', 'This rule may surprise you: its text has ', mend(counted(rule.warnings.length, 'warning')), '.'),
  ];
}

function figures({ rule, shape }) {
  const always = [['Events', 'events'], ['Keys', 'keys'], ...(shape.window ? [] : [['Attempts', 'attempts']]), ['Matches', 'matches']];
  const others = [['Firing', 'firing', 'bad'], ['Resolved', 'resolved'], ['Timeouts', 'timeouts'], ['Suppressed', 'suppressed'], ['Held', 'held'], ['Without a key', 'nilKeys']];
  return h('dl.card.padded.figures', [...always, ...others.filter(([, field]) => rule.health?.[field] > 0)]
    .map(([name, field, tone]) => h('div', { class: tone }, h('dt', name), h('dd', figure(rule.health?.[field] ?? 0)))));
}

function picture({ rule, shape }) {
  const code = text => text && h('code', printable(text));
  return card(shape.window ? 'Window' : 'Pattern', labels(rule.labels), diagram(shape, narrow.matches), h('.padded.ruled', facts([
    ['Source', rule.source], ['Filter', code(shape.filter)], ['Key', code(shape.key.join(', ')) || 'one for all events'],
    ['Skip', code([shape.skip, shape.skipStep].filter(Boolean).join(': '))], ['Suppress for', code(shape.suppress)], ['Resolve', code(shape.resolve)],
    ['File', code(rule.file)],
  ])));
}

function keyLookup(id, parts, initial, signal) {
  const result = h('div', h('p.quiet', 'See what a key is waiting for right now, and until when.'));
  const nextKey = latest(signal);

  function watch(key) {
    const watching = nextKey();
    fill(result);
    repeat(interval, watching, async () => {
      try {
        const state = await get(rulePath(id, '/keys'), { query: { key }, signal: watching });
        patch(result, h('.stack', keyState(state) ?? h('p.sentence', `${printable(state.summary.join('. '))}.`), h('.toolbar',
          h('a.button.small', { href: ruleLink(id, 'explain', { key }) }, 'Explain its history'),
          state.watermark && h('span.push.quiet.small-print', 'As of ', time(state.watermark)))));
      } catch (error) {
        if (!watching.aborted) patch(result, failure(error));
      }
    });
  }

  const submit = ({ target }) => {
    remember({ key: typedKey(target) });
    watch(typedKey(target));
  };
  if (initial.length > 0 || parts.length === 0) watch(initial);
  return card(parts.length ? 'Look a key up' : 'What it holds', null, h('.padded.stack',
    parts.length > 0 && h('form.toolbar', onSubmit(submit), keyInputs(parts, initial), h('button', 'Look up')), result));
}
