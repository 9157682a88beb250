// The live feed of records, and the one that is open beside it.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { counted, keyText } from '../lib/format.js';
import { onPoll, serviceTrouble } from '../lib/monitor.js';
import { advance, followInPlace, link, remember } from '../lib/route.js';
import { latest, sleep } from '../lib/timing.js';
import { keyOfText } from '../lib/typed-key.js';
import { tellFailure } from '../parts/dialogs.js';
import { keyBox, ruleSelect } from '../parts/filters.js';
import { icon } from '../parts/icons.js';
import { RecordList } from '../parts/record-list.js';
import { RecordPanel } from '../parts/record-panel.js';
import { keyParts, recordLink } from '../parts/record-view.js';
import { empty, failure, heading, health, loading, notice, searchBox, select, time } from '../parts/widgets.js';

const typingPause = 250;
const kinds = ['match', 'reminder', 'resolved', 'timeout', 'shadow', 'late', 'invalid', 'overflow', 'stalled', 'gap'];
const states = {
  connecting: { tone: 'muted', text: 'Connecting' }, live: { tone: 'good', text: 'Live' }, paused: { tone: 'muted', text: 'Paused' },
  held: { tone: 'warn', text: 'Paused to keep your place', reason: 'Newer records would have pushed out the one that you are on.' },
  flood: { tone: 'warn', text: 'Too fast: sampling', reason: 'Each second, the feed shows the newest records. Pause it to read them all.' },
  broken: { tone: 'bad', text: 'Disconnected' },
};

export function recordsPage({ query, signal }) {
  // Older links name the record as "record", with a cursor that is no filter.
  if (query.has('record')) {
    remember({ id: query.get('record'), record: null, after: null });
    query.set('id', query.get('record'));
    query.delete('after');
  }
  return new RecordBrowser(query, signal).elements;
}

function filterOf(query) {
  const [kind, rule, text, after, before] = ['kind', 'rule', 'q', 'after', 'before'].map(name => query.get(name) ?? '');
  return { kind, rule, key: query.getAll('key'), text, after, before };
}

const queryOf = ({ kind, rule, key, text, after, before }) => ({ kind: kind || null, rule: rule || null, key, q: text || null, after: after || null, before: before || null });

class RecordBrowser {
  #controls = h('.toolbar.push');
  #end = h('div');
  // rowTop is where on the screen the open record's row was.
  #filter; #feed; #list; #panel; #nextFeed; #rowTop;

  constructor(query, signal) {
    const filter = filterOf(query);
    const linkTo = id => recordLink(id, queryOf(this.#filter));
    [this.#filter, this.#nextFeed] = [filter, latest(signal)];
    this.#panel = new RecordPanel(signal, { linkTo, close: () => this.#leaveRecord() });
    this.#list = new RecordList(({ id }) => ({ href: linkTo(id), 'aria-current': id === this.#panel.id && 'true', onclick: event => this.#choose(event, id) }), signal);
    this.elements = [
      heading('Records'),
      h('.stack.filters', this.#toolbar(signal),
        filter.before && notice('info', 'These are the records of one stretch of the stream, such as a digest. ', h('a', { href: link('records') }, 'See all records'))),
      h('.browser', h('.card', this.#list.element, this.#end), this.#panel.element),
    ];
    addEventListener('keydown', event => event.key === 'Escape' && !document.querySelector('dialog') && this.#leaveRecord(), { signal });
    onPoll(signal, () => this.#showControls());
    followInPlace(signal, address => this.#followAddress(address));
    this.#follow(this.#nextFeed());
    if (query.get('id')) this.#panel.show(query.get('id'));
  }

  #toolbar(signal) {
    const { kind, rule, key, text } = this.#filter;
    return h('.toolbar', searchBox('Search records', text, typed => this.#narrow({ text: typed }, typingPause)), keyBox(key, typed => this.#narrowToKey(typed)),
      select('Kind', [['', 'All kinds'], ...kinds.map(name => [name, name])], kind, chosen => this.#narrow({ kind: chosen })),
      ruleSelect(rule, chosen => this.#narrow({ rule: chosen }), signal), this.#controls);
  }

  async #narrow(changes, wait = 0) {
    const signal = this.#nextFeed();
    this.#filter = { ...this.#filter, ...changes };
    this.#mark(null);
    this.#panel.hide();
    remember({ ...queryOf(this.#filter), id: null }, null);
    await sleep(wait, signal);
    if (!signal.aborted) this.#follow(signal);
  }

  async #narrowToKey(text) {
    const signal = this.#nextFeed();
    this.#filter = { ...this.#filter, key: keyParts(text) };
    await sleep(typingPause, signal);
    const exists = key => get('v1/records', { query: { key, limit: 1 }, signal }).then(page => page.records.length > 0, () => false);
    const key = await keyOfText(text, exists);
    if (!signal.aborted) this.#narrow({ key });
  }

  #follow(signal) {
    this.#list.show([]);
    this.#feed = new Feed(this.#filter, signal, { changed: () => this.#show(), inUse: () => this.#list.focusedID ?? this.#panel.id });
    this.#show();
  }

  #showControls() {
    const feed = this.#feed;
    const toggle = () => {
      if (feed.stopped) feed.resume();
      else feed.pause();
      this.#show();
    };
    patch(this.#controls, !this.#filter.before && [
      health((feed.state === 'live' && serviceTrouble()) || states[feed.state]),
      h('button', { id: 'pause', onclick: toggle }, icon(feed.stopped ? 'play' : 'pause'), feed.stopped ? 'Resume' : 'Pause'),
    ]);
  }

  #show() {
    const feed = this.#feed;
    const { text } = this.#filter;
    const searched = text && feed.state !== 'connecting' && !feed.error;
    this.#showControls();
    this.#list.show(feed.entries.map(entry => entry.record), feed.state === 'live' && this.#list.element.hasChildNodes());
    patch(this.#end, feed.error && h('.padded', failure(feed.error)), feed.entries.length === 0 && !feed.error && this.#nothing(),
      (feed.hasOlder || searched) && h('.padded.ruled.toolbar.reach', searched && this.#reach(),
        feed.hasOlder && h('button.small', { onclick: () => feed.loadOlder().catch(tellFailure) }, text ? 'Search older records' : 'Show older records')));
  }

  #reach() {
    const { entries, hasOlder, oldest } = this.#feed;
    const { text, key } = this.#filter;
    const sought = keyParts(key.length === 0 ? entries.find(({ record }) => keyText(record.key) === text.trim())?.record.key : '');
    return [
      h('span.quiet', `Found ${counted(entries.length, 'record')}. `, hasOlder ? 'Searched only the newest' : 'Searched all that are stored', oldest && [', back to ', time(oldest)], '.'),
      sought.length > 0 && h('a.button.small', { href: link('records', queryOf({ ...this.#filter, text: '', key: sought })) }, 'Only this key'),
    ];
  }

  #nothing() {
    const { state, hasOlder } = this.#feed;
    if (state === 'connecting') return loading();
    if (state === 'complete') return empty('No record fits', 'Old records leave the stream by age and by size.');
    if (Object.values(this.#filter).some(value => value.length > 0)) {
      return empty(hasOlder ? 'No recent record fits' : 'No stored record fits', 'Widen the filters, or wait: new records that fit show here.');
    }
    return empty('No records yet', 'Matches, timeouts, and late or invalid events show here as they are made. Check on the Overview that events arrive.');
  }

  // The first record that is opened gets an entry in the browser's history, so that Back leads to the list.
  #choose(event, id) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (this.#panel.id) remember({ id });
    else advance({ id }, { overList: true });
    this.#rowTop = event.currentTarget.getBoundingClientRect().top;
    this.#open(id);
  }

  #leaveRecord() {
    if (!this.#panel.id) return;
    if (history.state?.overList) history.back();
    else remember({ id: null });
    this.#close();
  }

  // An address that differs only in its record leaves the list as it is.
  #followAddress({ path, query }) {
    if (path !== 'records' || query.has('record') || JSON.stringify(filterOf(query)) !== JSON.stringify(this.#filter)) return false;
    if (query.get('id')) this.#open(query.get('id'));
    else if (this.#panel.id) this.#close();
    return true;
  }

  #mark(id) {
    this.#list.link(this.#panel.id)?.removeAttribute('aria-current');
    this.#list.link(id)?.setAttribute('aria-current', 'true');
  }

  #open(id) {
    this.#mark(id);
    this.#panel.show(id, this.#feed.entries.find(entry => entry.record.id === id)?.record);
    this.#panel.element.focus({ preventScroll: true });
    if (!this.#list.element.checkVisibility()) scrollTo(0, 0);
  }

  #close() {
    const row = this.#list.link(this.#panel.id);
    const listWasHidden = !this.#list.element.checkVisibility();
    this.#mark(null);
    this.#panel.hide();
    if (row && listWasHidden) scrollBy(0, row.getBoundingClientRect().top - (this.#rowTop ?? innerHeight / 2));
    row?.focus();
  }
}
