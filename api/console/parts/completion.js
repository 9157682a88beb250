// Offers the names of fields under the editor's cursor.
import { fill, h } from '../lib/dom.js';

const mostOffers = 8;

// These keys hold names and settings, and no expression.
const plainKeys = /^\s*(?:- )?(?:id|description|name|source|from|list|values|begin|next|followedBy|followedByAny|notNext|notFollowedBy|within|skip|shadow|timeouts):[^,{]*$/;

// wordAt returns the dotted word that a line ends with, or null where no field can stand.
function wordAt(line) {
  const code = line.replace(/"(?:[^"\\]|\\.)*"/g, '""');
  const isKey = /^\s*[\w.]*$/.test(code) && !/^\s{4}/.test(code); // deeper down, it may go on an expression
  if (isKey || plainKeys.test(code) || /(?:^|\s)#/.test(code) || code.split('"').length % 2 === 0) return null;
  return line.match(/(?<![\p{L}\d_])(?:[\p{L}_][\p{L}\d_.]*)?$/u)?.[0] ?? null;
}

// offersFor returns the names that go on a word, and how much of the word they replace. The word may begin with a step's name.
function offersFor(word, names) {
  for (const start of [word, word.slice(word.indexOf('.') + 1)]) {
    const found = names.filter(name => name.toLowerCase().startsWith(start.toLowerCase()));
    if (found.length > 0) return { offers: found.filter(name => name !== start).slice(0, mostOffers), replaced: start.length };
  }
  return { offers: [], replaced: 0 };
}

export class Completion {
  element = h('ul.completion', { id: 'completion', role: 'listbox', 'aria-label': 'Fields', hidden: true });
  names = [];
  #offers = []; #replaced = 0;
  // chosen is -1 until an arrow key is pressed, so that Enter still begins a line.
  #chosen = -1;
  #input; #type;

  // type inserts a text at the input's selection.
  constructor(input, type) {
    [this.#input, this.#type] = [input, type];
    Object.assign(input, { ariaAutoComplete: 'list' }).setAttribute('aria-controls', this.element.id);
    for (const name of ['blur', 'click']) input.addEventListener(name, () => this.close());
    this.element.addEventListener('mousedown', event => event.preventDefault()); // the input keeps the focus
  }

  typed({ inputType, data }) {
    if (inputType === 'insertText' ? data?.length === 1 : !this.element.hidden && inputType === 'deleteContentBackward') this.#open(1);
    else this.close();
  }

  // takes handles a key that is meant for the offers, and tells whether it was.
  takes(event) {
    const moves = { ArrowDown: () => this.#choose(this.#chosen + 1), ArrowUp: () => this.#choose(Math.max(this.#chosen, 0) - 1) };
    const whileOpen = { ...moves, Escape: () => this.close(), Tab: () => this.#accept(Math.max(this.#chosen, 0)), Enter: this.#chosen >= 0 && (() => this.#accept(this.#chosen)) };
    const modified = event.shiftKey || event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
    const asked = event.ctrlKey && event.key === ' ' && !this.#input.readOnly;
    const handle = asked ? () => this.#open(0) : !this.element.hidden && !modified && whileOpen[event.key];
    if (/^(Arrow|Home|End|Page|Enter|Tab)/.test(event.key) && !handle) this.close();
    if (!handle) return false;
    event.preventDefault();
    handle();
    return true;
  }

  close() {
    this.element.hidden = true;
    this.#input.removeAttribute('aria-activedescendant');
  }

  // open offers names if the word before the cursor has at least so many characters.
  #open(least) {
    const { value, selectionStart: at } = this.#input;
    const lines = value.slice(0, at).split('\n');
    const word = /^\w/.test(value.slice(at, at + 1)) ? null : wordAt(lines.at(-1));
    ({ offers: this.#offers, replaced: this.#replaced } = offersFor(word ?? '', word?.length >= least ? this.names : []));
    this.close();
    if (this.#offers.length === 0) return;
    [this.#chosen, this.element.hidden] = [-1, false];
    this.element.style.setProperty('--line-number', lines.length);
    this.element.style.setProperty('--column', lines.at(-1).length - this.#replaced);
    this.#draw();
    this.element.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }

  #choose(i) {
    this.#chosen = (i + this.#offers.length) % this.#offers.length;
    this.#input.setAttribute('aria-activedescendant', `offer-${this.#chosen}`);
    this.#draw();
  }

  #accept(i) {
    const at = this.#input.selectionStart;
    this.#input.setSelectionRange(at - this.#replaced, at);
    this.#type(this.#offers[i]);
    this.close();
  }

  #draw() {
    fill(this.element, this.#offers.map((name, i) =>
      h('li', { id: `offer-${i}`, role: 'option', 'aria-selected': String(i === this.#chosen), onclick: () => this.#accept(i) }, name, i === Math.max(this.#chosen, 0) && h('kbd.wide', 'Tab'))));
  }
}
