// The newest records that pass some filters, kept up to date from the server's event stream.
import { alertStates, hasState } from './alert-states.js';
import { get, lines, send } from './client.js';
import { keyText } from './format.js';
import { parse, stringify } from './json.js';
import { searchFor } from './record-words.js';
import { latest, sleep } from './timing.js';

// Past floodRate records a second the feed stops reading each one, and looks at the newest once a second.
const floodRate = 1000, keptLive = 200, noticeMs = 250, retryMs = 2000;

// The server ends a page early where its records are large.
const largePage = 4 << 20;

// A text filter is applied here and not by the server, so it needs longer pages.
const pageSize = filter => (filter.text ? 1000 : 100);
const streamFilter = ({ kind, rule }) => ({ kind: kind || null, rule: rule || null });

const searchWithStates = (text, stateOf) => searchFor(text, record => hasState(record) && stateOf(record.id));

// A late event's own time says nothing of when its record was made.
const madeAt = record => record.watermark ?? record.time;

export class Feed {
  // entries has the newest first. Each is {record, after}, where after is a cursor at most a page before the record.
  entries = [];
  // state is connecting, live, flood, paused, held, complete or broken. A feed is held where going on would drop the record in use.
  state = 'connecting';
  error = null;
  hasOlder = false;
  // oldest is the time of the oldest record that has been looked at, if it has one.
  oldest = null;

  #filter; #fitsNew; #signal; #changed; #inUse; #nextRun; #timer; #before;

  // A filter has kind, rule, key, text, and the cursors after and before. inUse returns the id of a record that must stay, if any.
  constructor(filter, signal, { changed, inUse }) {
    [this.#filter, this.#fitsNew, this.#signal, this.#changed, this.#inUse] = [filter, searchWithStates(filter.text, () => 'firing'), signal, changed, inUse];
    this.#nextRun = latest(signal);
    // A browser opens few connections to one host, so a hidden tab gives its own up.
    document.addEventListener('visibilitychange', () => {
      if (this.stopped) return;
      if (document.hidden) this.#nextRun();
      else this.#run();
    }, { signal });
    this.#run();
  }

  get stopped() { return ['paused', 'held', 'complete'].includes(this.state); }

  pause(state = 'paused') {
    this.#nextRun();
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#set(state);
  }

  resume() { this.#run(true); }

  async loadOlder() {
    this.pause(this.state === 'complete' ? 'complete' : 'paused');
    const page = await this.#fetch(this.#before, this.#nextRun());
    this.#take(page, [...this.entries, ...page.entries]);
    this.#set(this.state);
  }

  // mayDrop lets the first page replace the record in use.
  async #run(mayDrop = false) {
    const signal = this.#nextRun();
    this.state = 'connecting';
    while (!signal.aborted) {
      try {
        const page = await this.#fetch(this.#filter.before || null, signal);
        if (!mayDrop && this.#wouldDrop(page.entries)) return this.pause('held');
        mayDrop = false;
        this.#take(page, page.entries);
        if (this.#filter.before) return this.pause('complete');
        this.#set(this.state === 'flood' ? 'flood' : 'live');
        if (document.hidden) return;
        const flooded = await this.#follow(page.next, signal);
        if (!signal.aborted) this.#set(flooded ? 'flood' : 'connecting');
        await sleep(1000, signal);
      } catch (error) {
        if (!signal.aborted) this.#set('broken', error);
        if (error.status === 400) return;
        await sleep(retryMs, signal);
      }
    }
  }

  #set(state, error = null) {
    Object.assign(this, { state, error });
    if (!this.#signal.aborted) this.#changed(this);
  }

  #wouldDrop(kept) {
    const id = this.#inUse();
    const has = entries => entries.some(entry => entry.record.id === id);
    return Boolean(id) && has(this.entries) && !has(kept);
  }

  async #fetch(before, signal) {
    const { key, after, text } = this.#filter;
    const limit = pageSize(this.#filter);
    const page = await get('v1/records', { query: { ...streamFilter(this.#filter), key, after: after || null, before, newest: true, limit }, signal });
    const stateOf = text && page.records.some(hasState) ? await alertStates(signal) : () => '';
    signal.throwIfAborted();
    return {
      ...page, full: page.records.length === limit || stringify(page).length > largePage,
      entries: page.records.filter(searchWithStates(text, stateOf)).map(record => ({ record, after: page.previous })).reverse(),
    };
  }

  #take(page, entries) {
    [this.entries, this.#before, this.hasOlder] = [entries, page.previous, page.full];
    this.oldest = page.records.map(madeAt).find(Boolean) ?? this.oldest;
  }

  // follow returns whether it gave up for a flood.
  async #follow(after, signal) {
    const connection = new AbortController();
    const began = performance.now();
    let [cursor, second, recent] = [after, 0, 0];
    const calm = setTimeout(() => !signal.aborted && this.state === 'flood' && this.#set('live'), 3000);
    try {
      signal = AbortSignal.any([signal, connection.signal]);
      for await (const batch of lines(await send('GET', 'v1/records/stream', { query: { ...streamFilter(this.#filter), after }, signal }), signal)) {
        const now = Math.floor((performance.now() - began) / 1000);
        if (now !== second) [second, recent] = [now, 0];
        for (const line of batch) {
          if (line.startsWith('id: ')) [after, cursor] = [cursor, line.slice(4)];
          if (!line.startsWith('data: ')) continue;
          if (++recent > floodRate) return true;
          this.#add({ record: parse(line.slice(6)), after });
        }
      }
      return false;
    } finally {
      clearTimeout(calm);
      connection.abort();
    }
  }

  // The stream cannot pick by key, so that is done here.
  #add(entry) {
    const { key } = this.#filter;
    if ((key.length > 0 && keyText(entry.record.key) !== keyText(key)) || !this.#fitsNew(entry.record)) return;
    this.entries.unshift(entry);
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.#trim();
    }, noticeMs);
  }

  // Entries of one page share a cursor, so they go together, and older ones can be loaded with no hole.
  #trim() {
    const last = this.entries[keptLive - 1];
    const kept = last ? this.entries.slice(0, this.entries.findLastIndex(entry => entry.after === last.after) + 1) : this.entries;
    if (this.#wouldDrop(kept)) return this.pause('held');
    if (kept.length < this.entries.length) [this.entries, this.#before, this.hasOlder, this.oldest] = [kept, last.after, true, madeAt(kept.at(-1).record)];
    this.#set(this.state, this.error);
  }
}
