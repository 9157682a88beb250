// The record that is open beside the feed, or on a narrow screen in its place.
import { get, outlast } from '../lib/client.js';
import { fill, h } from '../lib/dom.js';
import { may } from '../lib/rights.js';
import { link, ruleLink } from '../lib/route.js';
import { latest } from '../lib/timing.js';
import { copy } from './dialogs.js';
import { icon } from './icons.js';
import { recordContext } from './record-context.js';
import { recordDetail } from './record-detail.js';
import { canExplain, explainLink, historyLink, kindBadge } from './record-view.js';
import { askForSilence } from './silence-dialog.js';
import { empty, failure, loading, outage } from './widgets.js';

export class RecordPanel {
  element = h('section.card.detail', { hidden: true, tabindex: -1, 'aria-label': 'Record' });
  // id is that of the open record, or null.
  id = null;
  #next; #linkTo; #close;

  // linkTo gives the address of another record, and close is called when the reader asks for that.
  constructor(signal, { linkTo, close }) {
    [this.#next, this.#linkTo, this.#close] = [latest(signal), linkTo, close];
  }

  // show fetches the record unless it is given.
  async show(id, record) {
    const signal = this.#next();
    const without = content => fill(this.element, h('header', h('h2', 'Record'), this.#closer()), h('.padded', content));
    [this.id, this.element.hidden, this.element.scrollTop] = [id, false, 0];
    if (!record) without(loading());
    try {
      record ??= await outlast(signal, () => get(`v1/records/${encodeURIComponent(id)}`, { signal }), error => without(outage(error)));
      fill(this.element, this.#header(record), h('.padded', recordDetail(record, recordContext(record, this.#linkTo, signal))));
    } catch (error) {
      if (!signal.aborted) without(error.status === 404 ? gone() : failure(error));
    }
  }

  hide() {
    this.#next();
    [this.id, this.element.hidden] = [null, true];
  }

  #closer() { return h('button.ghost', { 'aria-label': 'Close the record', title: 'Close (Esc)', onclick: this.#close }, icon('close')); }

  #header(record) {
    return h('header', h('h2.toolbar', kindBadge(record), record.rule ? h('a', { href: ruleLink(record.rule) }, record.rule) : record.source), h('.aside',
      canExplain(record) && [
        h('a.button.small.primary', { id: 'explain', href: explainLink(record) }, 'Explain'),
        h('a.button.small', { href: historyLink(record), title: 'All records of this rule and key' }, 'History'),
        !record.shadow && may('silence', record.rule) && h('button.small', { onclick: () => askForSilence(record) }, 'Silence'),
      ],
      h('button.small', { 'aria-label': 'Copy the link', onclick: () => copy(location.href) }, icon('copy'), h('span.wide', 'Link')), this.#closer()));
  }
}

const gone = () => empty('This record is not stored', 'Old records leave the stream by age and by size, and a savepoint carries none. Its alert may still be firing.',
  h('a.button', { href: link('alerts') }, 'See what is firing'));
