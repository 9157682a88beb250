// Runs a draft over the stream's history, and shows what it would have reported.
import { Failure, lines, send } from '../lib/client.js';
import { fill, h, patch } from '../lib/dom.js';
import { count, counted, duration, figure, keyText, keyTexts, printable } from '../lib/format.js';
import { parse } from '../lib/json.js';
import { gist } from '../lib/record-words.js';
import { latest } from '../lib/timing.js';
import { barChart, legend, ranking } from './charts.js';
import { ask } from './dialogs.js';
import { explain, explanationView } from './explanation-view.js';
import { recordDetail } from './record-detail.js';
import { kindBadge } from './record-view.js';
import { card, empty, failure, loading, notes, notice, sinceSelect, time } from './widgets.js';

// subject returns what to run: the id of the rule, the text of the draft, or both. Its version is that of the live rule.
export function backtestPanel(subject, signal) {
  const nextRun = latest(signal);
  const since = sinceSelect('24h', markAge);
  const body = h('div', empty('See it on your own history', 'A backtest runs this text over the stored events, beside the live rule. It publishes nothing.'));
  const stale = h('.padded.age', { hidden: true, role: 'status' });
  const button = h('button.small', { id: 'backtest', onclick: () => (running ? cancel() : run()) }, 'Run backtest');
  let running = false, tested;

  function markAge() {
    const { text, version } = subject();
    const changed = !tested ? [] : [text !== tested.text && 'the text', since.value !== tested.since && 'the period', version !== tested.version && 'the live rule'].filter(Boolean);
    stale.hidden = changed.length === 0;
    body.classList.toggle('outdated', !stale.hidden);
    patch(stale, !stale.hidden && notice('warn', h('b', 'Out of date: '), `${changed.join(' and ')} ${changed.length > 1 ? 'have' : 'has'} changed since this backtest began. Run it again.`));
  }

  function settle(content) {
    [running, button.textContent] = [false, 'Run backtest'];
    fill(body, content);
    markAge();
  }

  function cancel() {
    nextRun();
    tested = null;
    settle(empty('Cancelled', 'A shorter stretch of history is quicker.'));
  }

  async function run() {
    const { rule, text, version } = subject();
    const question = { rule, text, since: since.value, signal: nextRun() };
    [running, button.textContent, tested] = [true, 'Cancel', { ...question, version }];
    markAge();
    const showProgress = progress => patch(body, progressView(progress));
    fill(body, progressView({ read: 0, total: 0, matches: 0 }));
    try {
      const result = await backtest(question, showProgress);
      const draftsFirst = result.rules.toSorted((a, b) => Boolean(a.reads) - Boolean(b.reads));
      settle([result.caveats?.length > 0 && h('.padded.caveats', notice('warn', result.caveats.map(caveat => h('p', printable(caveat))))),
        draftsFirst.map(one => resultView(one, result, question))]);
    } catch (error) {
      if (!question.signal.aborted) settle(h('.padded', failure(error)));
    }
  }

  return { element: card('Backtest', [since, button], stale, body), run, markAge };
}

async function backtest({ rule, text, since, signal }, onProgress) {
  const response = await send('POST', 'v1/backtest', { query: { rule, since, progress: true }, body: text, signal });
  let last = {};
  for await (const batch of lines(response, signal)) {
    if (batch.length > 0) last = parse(batch.at(-1));
    if (last.progress) onProgress(last.progress);
  }
  if (!last.result) throw new Failure(0, last.error ?? 'The backtest broke off. Run it again.');
  return last.result;
}

const progressView = ({ read, total, matches }) => h('.padded.stack.tight',
  h('progress', { max: total || 1, value: read, 'aria-label': 'Backtest' }),
  h('p.quiet', total ? `${count(read)} of ${counted(total, 'message')} read, ${counted(matches, 'match', 'matches')} so far` : 'Opening the history…'));

const block = (title, aside, ...body) => h('.padded.ruled.stack.tight', h('.toolbar', h('h3', title), aside), body);

function resultView(result, { rules, sources, notes: historyNotes }, question) {
  const { live, funnel, topKeys, reads } = result;
  const history = sources.find(source => source.source === result.source);
  const asked = reads ? { ...question, reader: result.id } : { ...question, rule: result.id };
  const title = rules.length > 1 && h('h3', reads ? `The live rule ${result.id}, which reads ${reads.join(' and ')}` : result.id);
  if (result.feature) {
    return h('.padded.stack.tight', title, h('dl.figures', h('div', h('dt', 'Events'), h('dd', figure(result.events)))),
      h('p.quiet', 'A feature reports nothing.', rules.length === 1 && ' No live rule reads this one.'), notes(result.notes), rules.length === 1 && notes(historyNotes));
  }
  const samples = (heading, records, of = records?.length, parameter = 'record') => records?.length > 0 &&
    block(of > records.length ? `${heading} (${records.length} of ${count(of)})` : heading, null,
      h('div', records.map(record => sample(record, { ...asked, key: keyTexts(record.key), until: record.time, [parameter]: record.id }))));
  return [
    h('.padded.stack.tight', title, figures(result), live && comparison(live), notes(result.notes), !history?.messages && notes(historyNotes)),
    result.matches + result.timeouts + (live?.matches ?? 0) > 0 && chart(result),
    funnel?.length > 0 && block('Attempts that reached each step', null, ranking([...funnel, { name: 'match', reached: result.matches }].map(step => ({
      name: step.name, value: step.reached, note: funnel[0].reached > 0 && `${Number(((100 * step.reached) / funnel[0].reached).toPrecision(3))}%`,
    })), 'info')),
    topKeys?.length > 0 && keyText(topKeys[0].key) && block('Keys with the most matches', null, ranking(topKeys.map(({ key, matches }) => ({
      name: h('button.plain', { title: 'Explain this key', onclick: () => explainDraft({ ...asked, key: keyTexts(key) }) }, keyText(key)), value: matches,
    })), 'violet')),
    samples('Gained: only the draft reports these', live?.gainedSamples, live?.gained),
    samples('Lost: only the live rule reports these', live?.lostSamples, live?.lost, 'lost'),
    samples('Latest records', result.samples),
    history?.messages > 0 && h('.padded.ruled.quiet.small-print', 'Read ', counted(history.messages, 'message'), ', stored from ', time(history.from), ' to ', time(history.to), '. ',
      history.earlier > 0 && `${counted(history.earlier, 'earlier message')} filled the state. `,
      printable((historyNotes ?? []).join(' '))),
  ];
}

function figures({ events, matches, timeouts, suppressed, live }) {
  const shown = (name, value, tone, sign = '') => h('div', { class: value > 0 && tone }, h('dt', name), h('dd', (value > 0 ? sign : '') + figure(value)));
  return h('dl.figures', shown('Events', events), shown('Matches', matches), timeouts > 0 && shown('Timeouts', timeouts), suppressed > 0 && shown('Suppressed', suppressed),
    live && [shown('Gained', live.gained, 'good', '+'), shown('Lost', live.lost, 'bad', '−')]);
}

const comparison = ({ version, matches, kept, changed }) => h('p.quiet',
  `The live version ${version} has ${counted(matches, 'match', 'matches')} here. The draft keeps ${count(kept)}`, changed > 0 && `, of which ${count(changed)} with other fields`, '.');

function chart({ timeline, bucketSeconds, live, timeouts }) {
  const series = [['Draft', 'info', 'matches'], live && ['Live', 'muted', 'live'], timeouts > 0 && ['Timeouts', 'warn', 'timeouts']].filter(Boolean)
    .map(([name, colour, field]) => ({ name, colour, values: timeline.map(bucket => bucket[field]) }));
  const label = `Matches in each ${duration(bucketSeconds)}`;
  return block(label, legend(series), barChart({ label, series, times: timeline.map(bucket => Date.parse(bucket.start)), step: bucketSeconds * 1000 }));
}

const sample = (record, question) => h('details.sample',
  h('summary', kindBadge(record), time(record.time), h('span.mono', keyText(record.key)), h('span.quiet', gist(record))),
  h('.stack', h('div', h('button.small', { onclick: () => explainDraft(question) }, 'Explain under the draft')),
    recordDetail(record)));

function explainDraft(first) {
  const closed = new AbortController();
  const nextAnswer = latest(closed.signal);
  const keys = h('.toolbar'), body = h('div');
  async function show(asked) {
    const question = { ...asked, signal: nextAnswer() };
    fill(body, loading('Replaying the history…'));
    try {
      const explanation = await explain(question);
      if (explanation.keys) fill(keys, draftKeys(explanation.keys, first, show));
      fill(body, explanationView(explanation, question));
    } catch (error) {
      if (!question.signal.aborted) fill(body, failure(error));
    }
  }
  ask(`What the draft does with ${first.lost ? "the alert's events" : keyText(first.key) || 'the events'}`, h('.stack', keys, body), []).then(() => closed.abort());
  show(first);
}

// draftKeys offers each key that the draft gives the events of a lost alert. The service explains the first by itself.
function draftKeys(keys, question, show) {
  const choose = (key, i) => ({ currentTarget: button }) => {
    for (const other of button.parentNode.querySelectorAll('button')) other.classList.toggle('primary', other === button);
    show(i === 0 ? question : { ...question, key, lost: null });
  };
  return keyText(keys[0]) && [h('span.quiet', 'Under the draft, they belong to'),
    keys.map((key, i) => h('button.small.mono', { class: i === 0 && 'primary', onclick: choose(key, i) }, keyText(key)))];
}
