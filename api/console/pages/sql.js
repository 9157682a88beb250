// Runs a query over a source's history, and hands it to the editor to become a rule.
import { call, Failure, lines, send } from '../lib/client.js';
import { fill, h, patch } from '../lib/dom.js';
import { draftName, keepDraft } from '../lib/drafts.js';
import { count, counted, printable } from '../lib/format.js';
import { parse } from '../lib/json.js';
import { onStatus } from '../lib/monitor.js';
import { caller, may, whyNot } from '../lib/rights.js';
import { go, link, remember } from '../lib/route.js';
import { tabStorage } from '../lib/storage.js';
import { latest, sleep } from '../lib/timing.js';
import { CodeEditor } from '../parts/code-editor.js';
import { placedFindings } from '../parts/findings.js';
import { rowTable } from '../parts/row-table.js';
import { card, empty, failure, heading, notice, select, sinceSelect, time } from '../parts/widgets.js';

const typingPause = 250, mostRows = 1000;
const firstQuery = 'SELECT *\nFROM events\n';

export function sqlPage({ query, signal }) {
  if (!may('edit')) return [heading('SQL'), notice('muted', whyNot(), ' A query is a draft of a rule, so running one needs that right.')];
  return new QueryPage(query, signal).elements;
}

class QueryPage {
  #findings = h('div');
  #sources = h('span');
  #stale = h('.padded.age', { hidden: true, role: 'status' });
  #count = h('span.quiet', { role: 'status' });
  #result = h('div', empty('No rows yet', 'Write a query, and run it. The table events is the source, and a rule can be read by its id.'));
  #button = h('button.small.primary', { id: 'run', onclick: () => (this.#running ? this.#cancel() : this.#run()) }, 'Run');
  #running = false;
  // ran is the question that the result answers.
  #ran = null;
  #source; #since; #editor; #nextCheck; #nextRun;

  constructor(query, signal) {
    [this.#source, this.#nextCheck, this.#nextRun] = [query.get('source') ?? '', latest(signal), latest(signal)];
    this.#since = sinceSelect(query.get('since') ?? '1h', () => this.#edited(0));
    const text = query.get('q') ?? tabStorage.get('query') ?? firstQuery;
    this.#editor = new CodeEditor({ text, isQuery: true, placeholder: firstQuery, onChange: () => this.#edited(typingPause) });
    const keys = h('footer.toolbar.hints.wide', { id: 'editor-keys' },
      h('span', h('kbd', `${/Mac|iP/.test(navigator.platform) ? '⌘' : 'Ctrl'} Enter`), ' run'), h('span', h('kbd', 'Esc'), ' then Tab leaves the editor'));
    const save = h('button', { id: 'as-rule', onclick: () => this.#saveAsRule() }, 'Save as a rule…');
    this.elements = [heading('SQL', 'Run a query over the stored events. It publishes nothing until you save it as a rule.', save), h('.stack.query',
      card('Query', h('.toolbar', this.#sources, this.#since, this.#button), this.#editor.element, this.#findings, keys),
      card('Rows', this.#count, this.#stale, this.#result))];
    addEventListener('keydown', event => {
      if (!(event.ctrlKey || event.metaKey) || event.key !== 'Enter') return;
      event.preventDefault();
      this.#run();
    }, { signal });
    onStatus(signal, ({ status }) => status && this.#offerSources([...new Set(status.sources.map(({ name }) => name))]));
    this.#edited(0);
  }

  get #question() { return { text: this.#editor.text, since: this.#since.value, source: this.#source }; }

  #offerSources(names) {
    if (names.length < 2 || this.#sources.firstChild) return;
    fill(this.#sources, select('Source', [['', 'Source as in FROM'], ...names.map(name => [name, name])], this.#source, name => {
      this.#source = name;
      this.#edited(0);
    }));
  }

  async #edited(wait) {
    const { text, since, source } = this.#question;
    tabStorage.set('query', text);
    this.#markAge();
    const signal = this.#nextCheck();
    await sleep(wait, signal);
    if (signal.aborted) return;
    remember({ q: text, since, source });
    try {
      const { query } = await call('POST', 'v1/sql', { query: { source, plan: true }, body: text, signal });
      if (!signal.aborted) this.#showCheck({ problems: [], warnings: query.warnings ?? [], plan: query.plan });
    } catch (error) {
      if (signal.aborted) return;
      if (error.problems?.length > 0) this.#showCheck({ problems: error.problems, warnings: [] });
      else fill(this.#findings, h('.padded', failure(error, () => this.#edited(0))));
    }
  }

  #showCheck({ problems, warnings, plan }) {
    const marks = [...problems.map(problem => ({ ...problem, tone: 'bad' })), ...warnings.map(warning => ({ ...warning, tone: 'warn' }))];
    this.#editor.mark(marks);
    patch(this.#findings, h('ul.findings', placedFindings(marks, (...place) => this.#editor.goTo(...place))),
      plan && h('details.padded.plan', h('summary', 'Stages'), h('pre.code', plan.trimEnd().split('\n').map(printable).join('\n'))));
  }

  #markAge() {
    this.#stale.hidden = !this.#ran || JSON.stringify(this.#ran) === JSON.stringify(this.#question);
    this.#result.classList.toggle('outdated', !this.#stale.hidden);
    patch(this.#stale, !this.#stale.hidden && notice('warn', h('b', 'Out of date: '), 'the query, its source or the period has changed since this run began.'));
  }

  #show(running, summary, content) {
    [this.#running, this.#button.textContent] = [running, running ? 'Cancel' : 'Run'];
    patch(this.#count, summary);
    fill(this.#result, content);
    this.#markAge();
  }

  #cancel() {
    this.#nextRun();
    this.#ran = null;
    this.#show(false, '', empty('Cancelled', 'A shorter stretch of history is quicker.'));
  }

  async #run() {
    const signal = this.#nextRun();
    const progress = h('progress', { 'aria-label': 'Query' });
    this.#ran = this.#question;
    this.#show(true, 'Running…', h('.padded', progress));
    try {
      const answer = await ask(this.#ran, signal, ({ read, total }) => Object.assign(progress, { max: total || 1, value: read }));
      if (!signal.aborted) this.#show(false, counted(answer.rows.length, 'row') + (answer.result.incomplete ? ', incomplete' : ''), answerView(answer));
    } catch (error) {
      if (!signal.aborted) this.#show(false, '', h('.padded', failure(error)));
    }
  }

  // The editor checks the rule, and saves it.
  #saveAsRule() {
    const { text, source } = this.#question;
    const id = (caller.rules[0] ?? '*').replace('*', 'my-query').replaceAll('*', '');
    const draft = { name: draftName(), unanswered: [], text: `id: ${id}\n${source && `source: ${JSON.stringify(source)}\n`}sql: |\n${text.trim().replace(/^(?=.)/gm, '  ')}\n` };
    keepDraft(draft);
    go(link('new', { draft: draft.name }));
  }
}

async function ask({ text, since, source }, signal, onProgress) {
  const response = await send('POST', 'v1/sql', { query: { since, source, limit: mostRows }, body: text, signal });
  const answer = { rows: [] };
  for await (const batch of lines(response, signal)) {
    for (const line of batch.map(parse)) {
      if (line.row) answer.rows.push(line.row);
      else if (line.progress) onProgress(line.progress);
      else Object.assign(answer, line);
    }
  }
  if (!answer.result) throw new Failure(0, answer.error ?? 'The query broke off. Run it again.');
  return answer;
}

function answerView({ query, rows, result: { history, open, incomplete, notes } }) {
  return [
    notes.length > 0 && h('.padded', notice(incomplete ? 'warn' : 'info', notes.map(note => h('p', printable(note))))),
    rows.length > 0 ? rowTable(query.columns, rows, open) : empty('No rows', history.messages > 0 ? 'The query finds nothing in these events.' : 'There are no events to read.'),
    history.messages > 0 && h('.padded.ruled.quiet.small-print', `Read ${counted(history.messages, 'message')} of the source ${query.source}, stored from `,
      time(history.from), ' to ', time(history.to), `: ${count(history.late)} late, ${count(history.invalid)} invalid.`),
  ];
}
