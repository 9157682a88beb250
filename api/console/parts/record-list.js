// A list of records whose rows stay as they are while others come and go, and say whether their alerts have ended.
import { alertStates, hasState } from '../lib/alert-states.js';
import { arrange, fill, h } from '../lib/dom.js';
import { repeat } from '../lib/timing.js';
import { recordRow } from './record-view.js';

const interval = 2000;

export class RecordList {
  element = h('ol.feed', { onkeydown: stepThrough });
  #rows = new Map();
  // unended has the ids of the listed matches that may still be firing.
  #unended = new Set();
  #attributes; #signal; #asking = false;

  // attributes gives those of a record's link.
  constructor(attributes, signal) {
    [this.#attributes, this.#signal] = [attributes, signal];
    repeat(interval, signal, () => this.#markStates());
  }

  link(id) { return this.#rows.get(id)?.firstChild; }
  get focusedID() { return this.element.querySelector('li:focus-within')?.dataset.id; }

  // With highlight, new rows light up for a moment.
  show(records, highlight = false) {
    const added = records.filter(record => !this.#rows.has(record.id) && hasState(record));
    const rowOf = record => this.#rows.get(record.id) ?? recordRow(record, { ...this.#attributes(record), class: highlight && 'fresh' });
    this.#rows = new Map(records.map(record => [record.id, rowOf(record)]));
    arrange(this.element, [...this.#rows.values()]);
    this.#unended = new Set([...this.#unended, ...added.map(record => record.id)].filter(id => this.#rows.has(id)));
    if (added.length > 0) this.#markStates();
  }

  async #markStates() {
    if (this.#asking || this.#unended.size === 0) return;
    const asked = [...this.#unended];
    this.#asking = true;
    const stateOf = await alertStates(this.#signal);
    this.#asking = false;
    for (const id of asked) {
      const state = stateOf(id);
      const place = this.link(id)?.querySelector('.state');
      if (place) fill(place, state).classList.toggle('firing', state === 'firing');
      if (state === 'ended') this.#unended.delete(id);
    }
  }
}

function stepThrough(event) {
  const row = event.target.closest('li');
  const to = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
  if (!to) return;
  event.preventDefault();
  to.firstChild.focus();
}
