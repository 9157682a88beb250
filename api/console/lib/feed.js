// The newest records that pass some filters, kept up to date from the server's event stream.
import { get, lines, send } from './client.js';
import { parse, stringify } from './json.js';
import { latest, sleep } from './timing.js';

// Past floodRate records a second the feed stops reading each one, and looks at the newest once a second.
const floodRate = 1000, keptLive = 200, noticeMs = 250, retryMs = 2000;

// The server ends a page early where its records are large.
const largePage = 4 << 20;

// A text filter is applied here and not by the server, so it needs longer pages.
const pageSize = filter => (filter.text ? 1000 : 100);
const serverFilter = ({ kind, rule }) => ({ kind: kind || null, rule: rule || null });

// findRecord fetches the record of an entry again, given the filter under which the entry was made.
export async function findRecord(filter, id, after, signal) {
  const page = await get('v1/records', { query: { ...serverFilter(filter), after, limit: pageSize(filter) }, signal });
  return page.records.find(record => record.id === id);
}

export class Feed {
  // entries has the newest first. Each is {record, after}, where after is a cursor at most a page before the record.
  entries = [];
  // state is connecting, live, flood, paused or broken.
  state = 'connecting';
  error = null;
  hasOlder = false;

  #filter; #signal; #changed; #nextRun; #timer; #before;

  constructor(filter, signal, changed) {
    [this.#filter, this.#signal, this.#changed, this.#nextRun] = [filter, signal, changed, latest(signal)];
    // A browser opens few connections to one host, so a hidden tab gives its own up.
    document.addEventListener('visibilitychange', () => {
      if (this.state === 'paused') return;
      if (document.hidden) this.#nextRun();
      else this.resume();
    }, { signal });
    this.resume();
  }

  pause() {
    this.#nextRun();
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#set('paused');
  }

  async resume() {
    const signal = this.#nextRun();
    this.state = 'connecting';
    while (!signal.aborted) {
      try {
        const next = await this.#load(null, signal);
        if (document.hidden) return;
        const flooded = await this.#follow(next, signal);
        this.#set(flooded ? 'flood' : 'connecting');
        await sleep(1000, signal);
      } catch (error) {
        if (!signal.aborted) this.#set('broken', error);
        if (error.status === 400) return;
        await sleep(retryMs, signal);
      }
    }
  }

  async loadOlder() {
    this.pause();
    await this.#load(this.#before, this.#nextRun());
  }

  #set(state, error = null) {
    Object.assign(this, { state, error });
    if (!this.#signal.aborted) this.#changed(this);
  }

  #passes(record) {
    return !this.#filter.text || stringify(record).toLowerCase().includes(this.#filter.text.toLowerCase());
  }

  async #load(before, signal) {
    const limit = pageSize(this.#filter);
    const page = await get('v1/records', { query: { ...serverFilter(this.#filter), newest: true, before, limit }, signal });
    const found = page.records.filter(record => this.#passes(record)).map(record => ({ record, after: page.previous })).reverse();
    this.entries = before ? [...this.entries, ...found] : found;
    this.#before = page.previous;
    this.hasOlder = page.records.length === limit || stringify(page).length > largePage;
    this.#set(this.state === 'paused' || this.state === 'flood' ? this.state : 'live');
    return page.next;
  }

  // follow returns whether it gave up for a flood.
  async #follow(after, signal) {
    const connection = new AbortController();
    const began = performance.now();
    let [cursor, second, recent] = [after, 0, 0];
    const calm = setTimeout(() => !signal.aborted && this.state === 'flood' && this.#set('live'), 3000);
    try {
      signal = AbortSignal.any([signal, connection.signal]);
      for await (const batch of lines(await send('GET', 'v1/records/stream', { query: { ...serverFilter(this.#filter), after }, signal }), signal)) {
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

  #add(entry) {
    if (!this.#passes(entry.record)) return;
    this.entries.unshift(entry);
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.#trim();
      this.#set(this.state, this.error);
    }, noticeMs);
  }

  // Entries of one page share a cursor, so they go together, and older ones can be loaded with no hole.
  #trim() {
    const last = this.entries[keptLive - 1];
    const cut = last ? this.entries.findLastIndex(entry => entry.after === last.after) + 1 : Infinity;
    if (cut >= this.entries.length) return;
    this.entries.length = cut;
    [this.#before, this.hasOlder] = [last.after, true];
  }
}
