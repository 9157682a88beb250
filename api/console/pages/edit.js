// The editor, for a stored rule or a new one.
import { call, Failure } from '../lib/client.js';
import { fill, h, patch } from '../lib/dom.js';
import { counted } from '../lib/format.js';
import { go, link, ruleLink } from '../lib/route.js';
import { tabStorage } from '../lib/storage.js';
import { latest, sleep } from '../lib/timing.js';
import { backtestPanel } from '../parts/backtest-panel.js';
import { CodeEditor } from '../parts/code-editor.js';
import { ask, toast, toastFailure } from '../parts/dialogs.js';
import { diffView } from '../parts/diff-view.js';
import { failedTests, fateOf, findings, marksOf } from '../parts/findings.js';
import { loadRule, ruleFrame } from '../parts/rule-frame.js';
import { saveRule } from '../parts/saving.js';
import { templateChoices, templates } from '../parts/templates.js';
import { badge, card, failure, heading, loading, notice } from '../parts/widgets.js';

const typingPause = 250;

export async function editPage({ id, signal }) {
  const rule = await loadRule(id, signal);
  const readOnly = rule.owner === 'file';
  return [
    ruleFrame(rule, 'edit', signal),
    readOnly && notice('muted', h('b', 'Read-only: '), 'this rule belongs to the file ', h('code', rule.file), '. Change it there, and cepd reloads it. To try a change here, ',
      h('a', { href: link('new', { copy: id }) }, 'copy it to a new rule'), '.'),
    new Workbench({ id, text: rule.text, etag: rule.etag, readOnly, draftName: `rule.${id}` }, signal).element,
  ];
}

export async function newRulePage({ query, signal }) {
  const title = [h('a', { href: link('rules') }, 'Rules'), 'New rule'];
  const copied = query.get('copy');
  const text = copied ? (await loadRule(copied, signal)).text.replace(new RegExp(`(\\bid"?: *["']?${copied})`), '$1-copy')
    : templates.find(template => template.name === query.get('template'))?.text;
  if (!text) return [heading(title, 'Start from the shape that is nearest to yours.'), templateChoices()];
  return [heading(title, 'Give it an id, and fit the conditions to your events.'), new Workbench({ text, draftName: `new.${query}` }, signal).element];
}

// Workbench ties the editor to checks, backtests and saving. A draft outlasts the page, along with the ETag that it began from.
class Workbench {
  #actions = h('.toolbar');
  #findings = h('div', card('Checks', null, loading('Checking…')));
  #saving = false;
  #stored; #etag; #editor; #backtest; #nextCheck; #signal;

  constructor(stored, signal) {
    const draft = !stored.readOnly && tabStorage.get(stored.draftName);
    this.#stored = { ...stored, text: stored.text.replace(/\r\n?/g, '\n') }; // as a textarea has it
    [this.#etag, this.#nextCheck, this.#signal] = [(draft || stored).etag, latest(signal), signal];
    this.#editor = new CodeEditor({ text: (draft || stored).text, readOnly: stored.readOnly, onChange: () => this.#edited(typingPause) });
    this.#backtest = backtestPanel(stored.id, () => this.#editor.text, signal);
    this.element = h('.workbench',
      card('Text', this.#actions, this.#editor.element, keyHints(stored.readOnly)), h('.stack', this.#findings, this.#backtest.element));
    addEventListener('keydown', event => this.#press(event), { signal });
    addEventListener('beforeunload', event => this.#changed && event.preventDefault(), { signal });
    this.#edited(0);
  }

  get #changed() { return this.#editor.text !== this.#stored.text; }
  get #canSave() { return !this.#stored.readOnly && (this.#changed || !this.#stored.id); }

  #press(event) {
    if (!(event.ctrlKey || event.metaKey) || !['s', 'Enter'].includes(event.key) || document.querySelector('dialog')) return;
    event.preventDefault();
    if (event.key === 's') this.#save();
    else this.#backtest.run();
  }

  async #edited(wait) {
    if (!this.#changed) this.#etag = this.#stored.etag;
    tabStorage.set(this.#stored.draftName, this.#changed ? { text: this.#editor.text, etag: this.#etag } : null);
    this.#backtest.edited();
    patch(this.#actions, !this.#stored.readOnly && [
      h('span', this.#changed && badge('warn', 'unsaved')),
      h('button.small', { disabled: !this.#changed, onclick: () => this.#review() }, 'Review changes'),
      h('button.small.primary', { id: 'save', disabled: !this.#canSave, onclick: () => this.#save() }, 'Save'),
    ]);
    const signal = this.#nextCheck();
    await sleep(wait, signal);
    await this.#check(signal).catch(error => signal.aborted || fill(this.#findings, card('Checks', null, h('.padded', failure(error, () => this.#edited(0))))));
  }

  async #check(signal) {
    const check = await call('POST', 'v1/check', { query: { rule: this.#stored.id }, body: this.#editor.text, signal });
    const [rule, second] = check.rules;
    const line = this.#editor.text.split('\n').findIndex(text => /^\W*id\W/.test(text)) + 1;
    if (second) check.problems.push({ line: 0, message: 'the console saves one rule at a time; send a file of several with cepd apply' });
    else if (!this.#stored.id && rule && rule.state !== 'new') check.problems.push({ line, message: `there is a rule ${rule.id} already; choose another id` });
    this.#editor.mark(marksOf(check));
    patch(this.#findings, findings(check, this.#canSave && check.problems.length === 0 && fateOf(rule), (...place) => this.#editor.goTo(...place)));
    return check;
  }

  async #review() {
    const answer = await ask('Your changes', diffView(this.#stored.text, this.#editor.text), [{ value: 'discard', text: 'Discard them', style: 'danger' }]);
    if (!answer) return;
    this.#editor.text = this.#stored.text;
    this.#edited(0);
  }

  async #save() {
    if (!this.#canSave || this.#saving) return;
    this.#saving = true;
    try {
      const text = this.#editor.text;
      const check = await this.#check(this.#nextCheck());
      const [problem] = check.problems;
      if (problem) {
        this.#editor.goTo(problem.line, problem.column);
        toast('bad', `Not saved: the text has ${counted(check.problems.length, 'error')}.`);
      } else if (await confirmRisks(check) && await saveRule(check.rules[0].id, text, this.#etag)) {
        this.#finish(check.rules[0].id, text);
      }
    } catch (error) {
      toastFailure(error.status === 412 ? new Failure(412, 'Not saved: a rule has this id already. Choose another.') : error);
    } finally {
      this.#saving = false;
    }
  }

  // What was typed while the save was under way stays a draft.
  #finish(id, text) {
    if (this.#editor.text === text) tabStorage.set(this.#stored.draftName, null);
    if (!this.#signal.aborted) go(ruleLink(id));
  }
}

function confirmRisks(check) {
  const [rule] = check.rules;
  const failed = failedTests(check).length;
  const risks = [failed > 0 && notice('bad', `${counted(failed, 'test fails', 'tests fail')}.`), rule.state === 'reset' && notice('warn', fateOf(rule).text)];
  return !risks.some(Boolean) || ask(`Save ${rule.id}?`, risks, [{ value: 'save', text: 'Save anyway' }]);
}

function keyHints(readOnly) {
  const hint = (keys, text) => h('span', h('kbd', keys), ` ${text}`);
  const modifier = /Mac|iP/.test(navigator.platform) ? '⌘' : 'Ctrl';
  return h('footer.toolbar.hints.wide', { id: 'editor-keys' }, !readOnly && hint(`${modifier} S`, 'save'), hint(`${modifier} Enter`, 'backtest'), !readOnly && hint('Esc', 'then Tab leaves the editor'));
}
