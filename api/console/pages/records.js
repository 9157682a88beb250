// The live feed of records, and the one that is open beside it.
import { fill, h, patch } from '../lib/dom.js';
import { Feed, findRecord } from '../lib/feed.js';
import { onStatus } from '../lib/monitor.js';
import { remember, ruleLink } from '../lib/route.js';
import { latest, sleep } from '../lib/timing.js';
import { copy, toastFailure } from '../parts/dialogs.js';
import { icon } from '../parts/icons.js';
import { canExplain, explainLink, kindBadge, recordDetail, recordLink, recordRow } from '../parts/record-view.js';
import { empty, failure, heading, health, loading, searchBox, select } from '../parts/widgets.js';

const kinds = ['match', 'timeout', 'resolved', 'shadow', 'late', 'invalid', 'overflow', 'stalled', 'gap'];
const states = {
  connecting: { tone: 'muted', text: 'Connecting' }, live: { tone: 'good', text: 'Live' }, paused: { tone: 'muted', text: 'Paused' },
  flood: { tone: 'warn', text: 'Too fast: sampling', reason: 'Each second, the feed shows the newest records. Pause it to read them all.' },
  broken: { tone: 'bad', text: 'Disconnected' },
};

export const recordsPage = ({ query, signal }) => new RecordBrowser(query, signal).elements;

class RecordBrowser {
  #controls = h('.toolbar.push');
  #list = h('ol.feed', { onkeydown: stepThrough });
  #end = h('div');
  #detail = h('section.card.detail', { hidden: true, tabindex: -1, 'aria-label': 'Record' });
  #rows = new Map();
  #filter; #feed; #nextFeed; #nextRecord; #openID;

  constructor(query, signal) {
    [this.#nextFeed, this.#nextRecord] = [latest(signal), latest(signal)];
    this.#filter = { kind: query.get('kind') ?? '', rule: query.get('rule') ?? '', text: query.get('q') ?? '' };
    this.elements = [heading('Records'), this.#toolbar(signal), h('.browser', h('.card', this.#list, this.#end), this.#detail)];
    addEventListener('keydown', event => event.key === 'Escape' && !document.querySelector('dialog') && this.#close(), { signal });
    this.#follow(this.#nextFeed());
    if (query.has('record')) this.#fetch(query.get('record'), query.get('after'));
  }

  #toolbar(signal) {
    const { kind, rule, text } = this.#filter;
    const rules = select('Rule', [], rule, chosen => this.#narrow({ rule: chosen }));
    let known;
    const offer = ids => {
      if (known === (known = ids.join())) return;
      const all = new Set(['', this.#filter.rule, ...ids].sort());
      fill(rules, [...all].map(id => h('option', { value: id, selected: id === this.#filter.rule }, id || 'All rules')));
    };
    offer([]);
    onStatus(signal, ({ status }) => status && offer(status.rules.map(({ id }) => id)));
    return h('.toolbar', searchBox('Search keys and fields', text, typed => this.#narrow({ text: typed }, 250)),
      select('Kind', [['', 'All kinds'], ...kinds.map(name => [name, name])], kind, chosen => this.#narrow({ kind: chosen })), rules, this.#controls);
  }

  async #narrow(changes, wait = 0) {
    const signal = this.#nextFeed();
    this.#filter = { ...this.#filter, ...changes };
    this.#close(false);
    remember({ kind: this.#filter.kind, rule: this.#filter.rule, q: this.#filter.text });
    await sleep(wait, signal);
    if (!signal.aborted) this.#follow(signal);
  }

  #follow(signal) {
    this.#rows.clear();
    fill(this.#list);
    this.#feed = new Feed(this.#filter, signal, () => this.#show());
    this.#show();
  }

  #show() {
    const feed = this.#feed;
    const paused = feed.state === 'paused';
    const toggle = () => {
      if (paused) feed.resume();
      else feed.pause();
      this.#show();
    };
    patch(this.#controls, health(states[feed.state]), h('button', { id: 'pause', onclick: toggle }, icon(paused ? 'play' : 'pause'), paused ? 'Resume' : 'Pause'));
    this.#showRows();
    patch(this.#end, feed.error && h('.padded', failure(feed.error)), feed.entries.length === 0 && !feed.error && this.#nothing(),
      feed.hasOlder && h('.padded.ruled', h('button.small', { onclick: () => feed.loadOlder().catch(toastFailure) }, this.#filter.text ? 'Search older records' : 'Show older records')));
  }

  #nothing() {
    if (this.#feed.state === 'connecting') return loading();
    if (Object.values(this.#filter).some(Boolean)) return empty('No recent record fits', 'Widen the filters, or wait: new records that fit show here.');
    return empty('No records yet', 'Matches, timeouts, and late or invalid events show here as they are made. Check on the Overview that events arrive.');
  }

  // Rows that stay are not touched, so that they keep the focus and the browser keeps the reader's place.
  #showRows() {
    const fresh = this.#rows.size > 0 && this.#feed.state === 'live';
    const rows = new Map(this.#feed.entries.map(entry => [entry.record.id, this.#rows.get(entry.record.id) ?? this.#row(entry, fresh)]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    let next = this.#list.firstChild;
    for (const row of rows.values()) {
      if (row === next) next = next.nextSibling;
      else this.#list.insertBefore(row, next);
    }
    this.#rows = rows;
  }

  #row(entry, fresh) {
    const onclick = event => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      remember({ record: entry.record.id, after: entry.after });
      this.#nextRecord();
      this.#open(entry.record.id, this.#panel(entry.record));
    };
    return recordRow(entry.record, { href: recordLink(entry, this.#filter), class: fresh && 'fresh', 'aria-current': entry.record.id === this.#openID && 'true', onclick });
  }

  async #fetch(id, after) {
    const signal = this.#nextRecord();
    const gone = () => empty('This record is no longer stored', 'Old records leave the stream by age and by size.', this.#closer());
    const content = await findRecord(this.#filter, id, after, signal)
      .then(record => (record ? this.#panel(record) : gone()), error => h('.padded.stack', failure(error), this.#closer()));
    if (!signal.aborted) this.#open(id, content);
  }

  #closer() { return h('button.ghost', { 'aria-label': 'Close the record', title: 'Close (Esc)', onclick: () => this.#close() }, icon('close')); }

  #panel(record) {
    return [
      h('header', h('h2.toolbar', kindBadge(record), record.rule ? h('a', { href: ruleLink(record.rule) }, record.rule) : record.source), h('.aside',
        canExplain(record) && h('a.button.small.primary', { id: 'explain', href: explainLink(record) }, 'Explain'),
        h('button.small', { 'aria-label': 'Copy the link', onclick: () => copy(location.href) }, icon('copy'), h('span.wide', 'Link')), this.#closer())),
      h('.padded', recordDetail(record)),
    ];
  }

  #mark(id) {
    this.#rows.get(this.#openID)?.firstChild.removeAttribute('aria-current');
    this.#rows.get(id)?.firstChild.setAttribute('aria-current', 'true');
    this.#openID = id;
  }

  #open(id, content) {
    this.#mark(id);
    fill(this.#detail, content).hidden = false;
    this.#detail.scrollTop = 0;
    this.#detail.focus({ preventScroll: this.#list.checkVisibility() });
  }

  #close(refocus = true) {
    const row = this.#rows.get(this.#openID);
    this.#nextRecord();
    this.#mark(null);
    this.#detail.hidden = true;
    remember({ record: null, after: null });
    if (refocus) row?.firstChild.focus();
  }
}

function stepThrough(event) {
  const row = event.target.closest('li');
  const to = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
  if (!to) return;
  event.preventDefault();
  to.firstChild.focus();
}
