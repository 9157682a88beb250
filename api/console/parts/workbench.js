// Ties the editor to checks, backtests and saving, and to the live rule, which others may change meanwhile.
import { fill, h, patch } from '../lib/dom.js';
import { draftName, draftsOf, dropDraft, keepDraft } from '../lib/drafts.js';
import { ago, counted } from '../lib/format.js';
import { may } from '../lib/rights.js';
import { go, remember, ruleLink } from '../lib/route.js';
import { latest, singly, sleep } from '../lib/timing.js';
import { backtestPanel } from './backtest-panel.js';
import { CodeEditor } from './code-editor.js';
import { ask, tellFailure, toast } from './dialogs.js';
import { diffView } from './diff-view.js';
import { checkDraft } from './draft-check.js';
import { failedTests, fateNotice, fateOf, findings, listFates, marksOf } from './findings.js';
import { isStoredAs, saveRule } from './saving.js';
import { badge, card, empty, failure, loading, notice } from './widgets.js';

const typingPause = 250;
const placeholder = 'id: my-rule\nkey: user\npattern:\n  - begin: first\n    where: type == "login"';

// A textarea has only line feeds.
const asTyped = text => text.replace(/\r\n?/g, '\n');

export class Workbench {
  #notices = h('.stack.tight');
  #actions = h('.toolbar');
  #findings = h('div', card('Checks', null, loading('Checking…')));
  #saving = false;
  // copyID is set while the text has another id than the rule.
  #copyID = null;
  // base is the stored text, or a new rule's first. draft says what the text began from.
  #base; #draft; #live; #readOnly; #editor; #backtest; #nextCheck; #signal;

  // live is missing for a new rule. draft, if given, takes the place of text.
  constructor({ live, text, readOnly, draft }, signal) {
    [this.#live, this.#readOnly, this.#base, this.#nextCheck, this.#signal] = [live, readOnly, asTyped(text), latest(signal), signal];
    this.#draft = draft ?? this.#freshDraft();
    this.#editor = new CodeEditor({ text: draft?.text ?? text, readOnly, placeholder, onChange: () => this.#edited(typingPause) });
    this.#backtest = backtestPanel(() => this.#subject(), signal);
    this.elements = [this.#notices, h('.workbench',
      card('Text', this.#actions, this.#editor.element, keyHints(readOnly)), h('.stack', this.#mayCheck && this.#findings, this.#backtest.element))];
    addEventListener('keydown', event => this.#press(event), { signal });
    addEventListener('beforeunload', event => this.#changed && event.preventDefault(), { signal });
    live?.onLoad(singly(() => this.#follow()));
    this.#edited(0);
  }

  get #id() { return this.#live?.id; }
  get #rule() { return this.#live?.rule; }
  get #changed() { return this.#editor.text !== this.#base; }
  get #mayCheck() { return may('edit', this.#id); }
  get #canSave() { return !this.#readOnly && this.#editor.text.trim() !== '' && (this.#changed || !this.#rule); }
  get #isBehind() { return Boolean(this.#rule) && this.#draft.etag !== this.#rule.etag; }

  #freshDraft() { return { name: draftName(), id: this.#id, etag: this.#rule?.etag, version: this.#rule?.version, unanswered: [] }; }

  // Trying a text takes the right to edit, and trying the live rule does not.
  #subject() { return { rule: this.#copyID ?? this.#id, text: this.#mayCheck ? this.#editor.text : undefined, version: this.#rule?.version }; }

  #press(event) {
    if (!(event.ctrlKey || event.metaKey) || !['s', 'Enter'].includes(event.key) || document.querySelector('dialog')) return;
    event.preventDefault();
    if (event.key === 's') this.#save();
    else this.#backtest.run();
  }

  // An untouched text follows the live rule. A draft stays, with a notice unless the change was its own save.
  async #follow() {
    const rule = this.#rule;
    if (this.#saving) return;
    if (rule && this.#isBehind && !this.#changed) this.#reset();
    else if (rule && (this.#isBehind || asTyped(rule.text) !== this.#base)) {
      const isOwn = await isStoredAs(rule, this.#draft.unanswered).catch(() => false);
      if (isOwn) Object.assign(this.#draft, { etag: rule.etag, version: rule.version });
      if (isOwn || asTyped(rule.text) !== this.#base) {
        this.#base = asTyped(rule.text);
        this.#edited(0);
      }
    }
    this.#show();
  }

  // reset shows the stored text, or else another draft, and drops the present one.
  #reset(draft) {
    if (this.#notices.contains(document.activeElement)) this.#editor.focus(); // its button is about to go
    dropDraft(this.#draft.name);
    this.#base = this.#rule ? asTyped(this.#rule.text) : this.#base;
    this.#draft = { ...this.#freshDraft(), name: (draft ?? this.#draft).name };
    this.#editor.text = draft?.text ?? this.#base;
    this.#edited(0);
  }

  #keep() {
    if (!this.#changed) return dropDraft(this.#draft.name);
    if (!this.#live && !this.#signal.aborted) remember({ draft: this.#draft.name });
    return keepDraft({ ...this.#draft, text: this.#editor.text });
  }

  async #edited(wait) {
    if (!this.#changed) Object.assign(this.#draft, { etag: this.#rule?.etag, version: this.#rule?.version });
    this.#keep();
    this.#show();
    const signal = this.#nextCheck();
    await sleep(wait, signal);
    if (signal.aborted || !this.#mayCheck) return;
    const text = this.#editor.text;
    try {
      const check = await checkDraft({ ...this.#draft, text }, signal);
      if (!signal.aborted) this.#showCheck(check);
    } catch (error) {
      if (!signal.aborted) fill(this.#findings, card('Checks', null, h('.padded', failure(error, () => this.#edited(0)))));
    }
  }

  #show() {
    this.#backtest.markAge();
    if (this.#readOnly) return;
    const saveText = this.#copyID ? 'Save as a copy' : this.#live && !this.#rule ? 'Create it again' : 'Save';
    patch(this.#actions, h('span', this.#changed && badge('warn', 'unsaved')),
      h('button.small', { disabled: !this.#changed, onclick: () => this.#review() }, 'Review changes'),
      h('button.small.primary', { id: 'save', disabled: !this.#canSave && !this.#saving, 'aria-busy': this.#saving && 'true', onclick: () => this.#save() }, this.#saving ? 'Saving…' : saveText));
    const others = this.#live ? draftsOf(this.#id).filter(({ name }) => name !== this.#draft.name) : [];
    patch(this.#notices,
      this.#copyID && notice('info', h('b', 'A rule cannot be renamed. '), `Saving makes a copy with the id ${this.#copyID}, and leaves ${this.#id} as it is.`),
      this.#isBehind && this.#changed && !this.#saving && this.#behindNotice(), others.map(draft => this.#leftNotice(draft)));
  }

  #behindNotice() {
    return notice('warn', h('p', h('b', 'The rule has changed while you edit. '), `Your draft would change the live version ${this.#rule.version} like this:`),
      diffView(this.#base, this.#editor.text), h('button.small', { onclick: () => this.#reset() }, 'Discard my draft'));
  }

  #leftNotice(draft) {
    const discard = () => {
      dropDraft(draft.name);
      this.#editor.focus();
      this.#show();
    };
    const open = () => {
      if (this.#changed) this.#draft = this.#freshDraft(); // which leaves the present draft stored, to be offered in its turn
      this.#reset(draft);
    };
    return notice('warn', h('p', h('b', `You left a draft ${ago(draft.time)}. `),
      this.#rule ? `The editor does not show it. It began from ${draft.version ? `version ${draft.version}` : 'no stored text'}, and would change the live version ${this.#rule.version} like this:` : ''),
    diffView(this.#base, draft.text),
    h('.toolbar', h('button.small', { onclick: open }, 'Open the draft'), h('button.small', { onclick: discard }, 'Discard it')));
  }

  #showCheck(check) {
    const [rule] = check.rules;
    if (rule) this.#copyID = this.#live && rule.id !== this.#id ? rule.id : null;
    if (check.fields || rule) this.#editor.fields = check.fields ?? [];
    this.#show();
    if (this.#editor.text.trim() === '') {
      patch(this.#findings, card('Checks', null, empty('Nothing to check yet', 'A rule has an id, and a pattern, a window or sql. The text is checked as you type.')));
      return;
    }
    const fates = this.#canSave && check.problems.length === 0 ? [fateOf(rule), ...listFates(check.lists)] : [];
    this.#editor.mark(marksOf(check));
    patch(this.#findings, findings(check, fates, (...place) => this.#editor.goTo(...place)));
  }

  async #review() {
    if (await ask('Your changes', diffView(this.#base, this.#editor.text), [{ value: 'discard', text: 'Discard them', style: 'danger' }])) this.#reset();
  }

  async #save() {
    if (!this.#canSave || this.#saving) return;
    const text = this.#editor.text;
    let check;
    this.#saving = true;
    this.#show();
    try {
      check = await checkDraft({ ...this.#draft, text });
      if (check.problems.length > 0) this.#refuse(check, text);
      else if (await confirmRisks(check, this.#id)) await this.#store(check.rules[0].id, text);
    } catch (error) {
      if (check && error.problems?.length > 0) this.#refuse({ ...check, problems: error.problems }, text);
      else tellFailure(error);
      this.#keep();
    }
    this.#saving = false;
    this.#show();
  }

  #refuse(check, text) {
    const [first] = check.problems;
    toast('bad', `Not saved: the text has ${counted(check.problems.length, 'error')}. ${first.line > 0 ? `Line ${first.line}: ` : ''}${first.message}`);
    if (this.#editor.text !== text) return; // the lines may have moved
    this.#nextCheck();
    this.#showCheck(check);
    if (first.line > 0) this.#editor.goTo(first.line, first.column);
  }

  // What was typed while the save was under way stays a draft, of the rule as it is now.
  async #store(id, text) {
    const { name, etag, unanswered } = this.#draft;
    const outcome = await saveRule({ id, text, unanswered, etag: id === this.#id && this.#rule ? etag : null });
    if (!outcome) return;
    const typedOn = outcome === 'saved' && this.#editor.text !== text;
    if (typedOn) keepDraft({ name, id, text: this.#editor.text, unanswered: [text] });
    else dropDraft(name);
    if (!this.#signal.aborted) go(ruleLink(id, typedOn ? 'edit' : ''));
  }
}

function confirmRisks(check, editedID) {
  const [rule] = check.rules;
  const failed = failedTests(check).length;
  const isCopy = editedID && rule.id !== editedID;
  const risks = [failed > 0 && notice('bad', `${counted(failed, 'test fails', 'tests fail')}.`),
    [fateOf(rule), ...listFates(check.lists)].filter(({ tone }) => tone === 'warn').map(fateNotice)].flat().filter(Boolean);
  if (isCopy) return ask(`Save a copy as ${rule.id}?`, [h('p', `${editedID} stays as it is. To finish a rename, delete it afterwards.`), risks], [{ value: 'save', text: 'Save the copy' }]);
  return risks.length === 0 || ask(`Save ${rule.id}?`, risks, [{ value: 'save', text: 'Save anyway' }]);
}

function keyHints(readOnly) {
  const hint = (keys, text) => h('span', h('kbd', keys), ` ${text}`);
  const modifier = /Mac|iP/.test(navigator.platform) ? '⌘' : 'Ctrl';
  return h('footer.toolbar.hints.wide', { id: 'editor-keys' }, !readOnly && hint(`${modifier} S`, 'save'), hint(`${modifier} Enter`, 'backtest'),
    !readOnly && [hint('Ctrl Space', 'fields'), hint('Esc', 'then Tab leaves the editor')]);
}
