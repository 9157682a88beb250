// A text editor: a transparent textarea over a coloured copy of its text, so that typing, undo and screen readers are the browser's own.
import { fill, h } from '../lib/dom.js';
import { printable } from '../lib/format.js';
import { Completion } from './completion.js';
import { highlight, queryStarts } from './highlight.js';

export class CodeEditor {
  #rows = h('.rows', { 'aria-hidden': 'true' });
  #drawn = [];
  #marks = new Map();
  #tabLeaves = false;
  #input; #completion; #isQuery;

  // The text is a rule file, or with isQuery nothing but SQL.
  constructor({ text, isQuery, readOnly, placeholder, onChange }) {
    this.#isQuery = isQuery;
    this.#input = h('textarea', {
      'aria-label': isQuery ? 'Query' : 'Rule text', 'aria-describedby': 'editor-keys', readonly: readOnly, placeholder, wrap: 'off',
      spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off', autocorrect: 'off',
      onkeydown: event => this.#press(event),
      oninput: event => {
        if (this.text.split('\n').length !== this.#drawn.length) this.#marks.clear(); // they would point at the wrong lines
        this.#draw();
        this.#completion.typed(event);
        onChange();
      },
    });
    this.#input.addEventListener('beforeinput', event => { // a phone's keyboard may send no key
      if (event.inputType !== 'insertLineBreak' || readOnly) return;
      event.preventDefault();
      this.#newLine();
    });
    this.#completion = new Completion(this.#input, type);
    this.element = h('.editor', h('.sheet', this.#rows, this.#input, this.#completion.element));
    this.text = text;
  }

  get text() { return this.#input.value; }

  // fields are the names that it offers to complete.
  set fields(names) { this.#completion.names = names; }

  set text(text) {
    this.#completion.close();
    this.#input.value = text;
    this.#input.setSelectionRange(0, 0);
    this.mark([]);
  }

  // mark shows {tone, line, column, message}, the first for each line.
  mark(marks) {
    this.#marks = new Map(marks.toReversed().map(mark => [mark.line, mark]));
    this.#input.setAttribute('aria-invalid', marks.some(mark => mark.tone === 'bad'));
    this.#draw();
  }

  focus() { this.#input.focus({ preventScroll: true }); }

  goTo(line, column = 1) {
    const lines = this.text.split('\n');
    const at = lines.slice(0, Math.max(line - 1, 0)).reduce((sum, text) => sum + text.length + 1, 0) + before(lines[line - 1] ?? '', column).length;
    this.#input.setSelectionRange(at, at);
    this.focus();
    this.#rows.children[line - 1]?.scrollIntoView({ block: 'center' });
  }

  // Only the rows between the first and the last change are drawn again.
  #draw() {
    const lines = this.text.split('\n');
    const starts = this.#isQuery ? lines.map(() => 0) : queryStarts(lines);
    const wanted = lines.map((text, i) => ({ text, mark: this.#marks.get(i + 1), queryStart: starts[i] }));
    const same = (a, b) => a.text === b.text && a.mark === b.mark && a.queryStart === b.queryStart;
    const shared = Math.min(wanted.length, this.#drawn.length);
    let head = 0, tail = 0;
    while (head < shared && same(wanted[head], this.#drawn[head])) head++;
    while (tail < shared - head && same(wanted.at(-1 - tail), this.#drawn.at(-1 - tail))) tail++;
    const rows = [...this.#rows.children];
    rows.slice(head, rows.length - tail).forEach(old => old.remove());
    const fresh = new DocumentFragment();
    wanted.slice(head, wanted.length - tail).forEach(line => fresh.append(row(line)));
    this.#rows.insertBefore(fresh, rows[rows.length - tail] ?? null);
    this.#drawn = wanted;
  }

  #press(event) {
    if (this.#completion.takes(event)) return;
    const leaving = this.#tabLeaves;
    if (event.key !== 'Shift') this.#tabLeaves = event.key === 'Escape';
    if (this.#input.readOnly || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key !== 'Tab' || leaving) return;
    event.preventDefault();
    this.#indent(event.shiftKey);
  }

  #lineStart() { return this.text.slice(0, this.#input.selectionStart).lastIndexOf('\n') + 1; }

  #newLine() {
    const line = this.text.slice(this.#lineStart(), this.#input.selectionStart);
    const margin = line.match(/^ *(?:- (?=\w+:))?/)[0].length + (/:(?: [|>]-?)?$/.test(line) ? 2 : 0);
    type(`\n${' '.repeat(margin)}`);
    // The browser follows the cursor only for what it has typed itself.
    this.#rows.children[this.text.slice(0, this.#input.selectionStart).split('\n').length - 1].scrollIntoView({ block: 'nearest' });
    this.element.scrollLeft = 0;
  }

  #indent(outward) {
    const { selectionStart, selectionEnd } = this.#input;
    if (selectionStart === selectionEnd && !outward) return type('  ');
    const start = this.#lineStart();
    const end = `${this.text}\n`.indexOf('\n', Math.max(selectionEnd - 1, selectionStart));
    const block = this.text.slice(start, end);
    const moved = outward ? block.replace(/^ {1,2}/gm, '') : block.replace(/^(?=.)/gm, '  ');
    if (moved === block) return;
    this.#input.setSelectionRange(start, end);
    type(moved);
    if (selectionStart !== selectionEnd) this.#input.setSelectionRange(start, start + moved.length);
  }
}

// Nothing but this old command edits a textarea and keeps its undo history.
const type = text => document.execCommand(text ? 'insertText' : 'delete', false, text);

// Columns count characters from 1, where strings count UTF-16 units.
const before = (text, column) => [...text].slice(0, Math.max(column - 1, 0)).join('');

function row({ text, mark, queryStart }) {
  if (!mark) return h('.row', h('span.text', highlight(text, queryStart)));
  const lead = before(text, mark.column || text.search(/\S/) + 1);
  const word = text.slice(lead.length).match(/^\s*\S+/)?.[0] ?? ' ';
  return fill(h('.row', { class: mark.tone }),
    h('span.text', highlight(text, queryStart), h('span.underline', lead, h('u', word)), h('span.remark', printable(mark.message))));
}
