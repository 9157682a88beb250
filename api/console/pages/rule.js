// One rule as it runs: its diagram, its figures, its records and its keys.
import { get, rulePath } from '../lib/client.js';
import { fill, h, patch } from '../lib/dom.js';
import { bytes, compact, counted, duration, figure, keyText, printable, shorten } from '../lib/format.js';
import { healthOf, troubles } from '../lib/health.js';
import { LiveRule } from '../lib/live-rule.js';
import { countedSince } from '../lib/monitor.js';
import { link, remember, ruleLink } from '../lib/route.js';
import { latest, repeat, singly } from '../lib/timing.js';
import { askTrimmed } from '../lib/typed-key.js';
import { diagram } from '../parts/diagram.js';
import { formula } from '../parts/diagram-boxes.js';
import { holdsSomething, keyInputs, keyState, trimNotice, typedKey } from '../parts/key-state.js';
import { recentRecords } from '../parts/recent-records.js';
import { ruleFrame } from '../parts/rule-frame.js';
import { card, failure, facts, labels, notice, onSubmit, table, time } from '../parts/widgets.js';

const interval = 2000;
const narrow = matchMedia('(max-width: 720px)');

export async function rulePage({ id, query, signal }) {
  const load = async rule => {
    const shape = rule.problems?.length ? null : await get(rulePath(id, '/steps'), { signal }).catch(error => {
      if (error.status !== 503) throw error; // a busy source cannot count its steps, and the page must still offer Pause
    });
    return { rule, shape, sources: shape || rule.problems?.length ? [] : (await get('v1/status', { signal })).sources };
  };
  const live = await LiveRule.open(id, signal);
  let loaded = await load(live.rule), lookedUpBy;
  const [body, lookup, nextLookup] = [h('.stack'), h('.stack'), latest(signal)];
  const show = () => {
    if (!live.rule) return patch(body);
    const { shape } = loaded, key = shape && JSON.stringify(shape.key);
    if (shape && key !== lookedUpBy) fill(lookup, keyLookup(shape, lookedUpBy ? [] : query.getAll('key'), nextLookup()));
    lookedUpBy = key || lookedUpBy;
    return patch(body, h('.stack.tight', advice(loaded)), loaded.rule.health && figures(loaded), shape && picture(loaded), busiestKeys(loaded.rule));
  };
  live.onLoad(singly(async rule => {
    loaded = rule ? await load(rule).catch(() => loaded) : loaded; // the bar above tells of an outage
    show();
  }));
  narrow.addEventListener('change', show, { signal });
  show();
  return [ruleFrame(live, ''), body, h('.columns.top',
    loaded.rule.feature || loaded.rule.unreported ? null
      : recentRecords('Latest records', { rule: id }, 'If you expected one, look its key up, and explain it.', signal),
    lookup)];
}

function advice({ rule, sources }) {
  const { text, reason } = healthOf(rule, rule.health);
  const mend = words => h('a', { href: ruleLink(rule.id, 'edit') }, words);
  return [
    sources.filter(s => s.name === rule.source && s.error).slice(0, 3).map(s => notice('bad', `Source ${s.name}: ${printable(s.error)}.`)),
    rule.paused && !rule.health?.changePending && notice('info', 'This rule is paused, and sees no events. Resume it to go on.'),
    text === 'No events' && notice('info', reason),
    troubles(rule, rule.health).map(trouble => notice(trouble.tone, trouble.reason, ' ', trouble.mendable !== false && mend('Open the text'), trouble.event && h('pre.code', printable(trouble.event)),
      trouble.progress >= 0 && h('progress', { value: trouble.progress, 'aria-label': 'Warm-up' }))),
    rule.warnings?.length > 0 && notice('warn', 'This rule may surprise you: its text has ', mend(counted(rule.warnings.length, 'warning')), '.'),
  ];
}

function figures({ rule, shape }) {
  const always = [['Events', 'events'], ['Keys', 'keys'], (shape ? shape.elements ?? shape.stages?.some(stage => stage.kind === 'pattern') : rule.health.attempts) && ['Attempts', 'attempts'], !rule.feature && ['Matches', 'matches']].filter(Boolean);
  const others = [['Firing', 'firing', !rule.unreported && 'bad'], ['Ended', 'resolved'], ['Reminders', 'reminders'], ['Timeouts', 'timeouts'], ['Suppressed', 'suppressed'], ['Held', 'held'], ['Without a key', 'nilKeys']];
  const estimates = [['CPU time', duration(rule.health.cpuSeconds)], ['State', bytes(rule.health.bytes)]];
  const value = field => (field === 'firing' && !rule.unreported ? h('a.toned', { href: link('alerts', { rule: rule.id }) }, figure(rule.health.firing)) : figure(rule.health[field]));
  return h('.card', h('dl.padded.figures',
    [...always, ...others.filter(([, field]) => rule.health[field] > 0)]
      .map(([name, field, tone]) => h('div', { class: tone }, h('dt', name), h('dd', value(field)))),
    estimates.map(([name, text]) => h('.estimate', { title: 'An estimate from samples' }, h('dt', `${name}, about`), h('dd', text)))),
  h('footer', `Events and what came of them are counted ${countedSince(rule.source)}. Keys, attempts and firing alerts outlast a restart.`));
}

const isMasked = part => part === '[redacted]' || part.endsWith('…');

function busiestKeys({ id, health }) {
  const keyCell = ({ key }) => {
    const text = h('code', shorten(keyText(key), 80));
    return key.some(isMasked) ? text : h('a', { href: ruleLink(id, 'explain', { key }) }, text);
  };
  return health?.busiestKeys && card('Busiest keys', 'estimated over the last 10 seconds', table([
    { title: 'Key', cell: keyCell },
    { title: 'Events/s', class: 'number', cell: ({ eventsPerSecond }) => compact(eventsPerSecond) },
  ], health.busiestKeys, ({ key }) => (key.some(isMasked) ? null : JSON.stringify(key))));
}

function picture({ rule, shape }) {
  const code = text => text && h('code', printable(text));
  const lines = texts => texts?.map(text => h('div', code(text)));
  const links = (ids, words = id => id) => ids && h('.toolbar', ids.map(id => h('a', { href: ruleLink(id) }, words(id))));
  const readAs = id => shape.from?.filter(from => from.split('.')[0] === id).join(', ') || id;
  return card(shape.stages ? 'Query' : shape.elements ? 'Pattern' : shape.window ? 'Window' : 'Feature', labels(rule.labels), diagram(shape, narrow.matches), h('.padded.ruled', facts([
    ['Source', rule.source], ['Covered since', rule.health?.coveredSince && time(rule.health.coveredSince)],
    ['Reads', links(rule.inputs, readAs)], ['Read by', links(rule.readers)], ['Fields', lines(shape.fields?.map(formula))],
    ['Filter', code(shape.filter)], ['Key', code(shape.key.join(', ')) || 'one for all events'], ['Expected keys', code(shape.keys)],
    ['Skip', code([shape.skip, shape.skipStep].filter(Boolean).join(': '))], ['Alert on', code(shape.alertOn)],
    ['Suppress for', code(shape.allow ? `${shape.suppress}, allow ${shape.allow}` : shape.suppress)], ['Resolve', code(shape.resolve)],
    ['Remind every', code(shape.remind)], ['Forget a key after', code(shape.ttl)], ['Message', code(shape.message)],
    ['Labels from the match', shape.labelsFrom && lines(Object.entries(shape.labelsFrom).map(([name, expression]) => formula({ name, expression })))],
    ['File', code(rule.file)],
  ])));
}

function keyLookup({ id, key: parts, feature }, initial, signal) {
  const result = h('div', h('p.quiet', feature ? 'See the values that a rule would read for a key right now.' : 'See what a key is waiting for right now, and until when.'));
  const nextKey = latest(signal);

  function watch(typed) {
    const watching = nextKey();
    fill(result);
    repeat(interval, watching, async () => {
      try {
        const { key, answer: state } = await askTrimmed(typed, parts => get(rulePath(id, '/keys'), { query: { key: parts }, signal: watching }), holdsSomething);
        patch(result, h('.stack', trimNotice(typed, key), keyState(state) ?? h('p.sentence', `${printable(state.summary.join('. '))}.`), h('.toolbar',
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
