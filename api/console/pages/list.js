// One list: its values a page at a time, with adding and removing them.
import { call, Failure, get, listPath } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { between, clock, count, counted, duration, printable, shorten } from '../lib/format.js';
import { stringify } from '../lib/json.js';
import { may } from '../lib/rights.js';
import { go, link, remember } from '../lib/route.js';
import { latest, singly, sleep, watch } from '../lib/timing.js';
import { action, ask, toast } from '../parts/dialogs.js';
import { icon } from '../parts/icons.js';
import { askForImport, expirySelect } from '../parts/list-import.js';
import { badge, empty, facts, failure, heading, input, onSubmit, pager, searchBox, table, time } from '../parts/widgets.js';
import { listBadges, loadLists, readerLinks } from './lists.js';

const interval = 5000, typingPause = 250, pageSize = 50, longest = 200;

// The service reads a whole list for each page, so a long one is polled less often while it seems the same.
const longList = 10_000, longInterval = 60_000;

export async function listPage({ id, query, signal }) {
  const browser = new ListBrowser(id, query, signal);
  await browser.load(signal);
  return browser.elements();
}

// Spaces at the ends of a value would not show without quotes.
const shown = value => shorten(printable(value.trim() === value && value !== '' ? value : JSON.stringify(value)), longest);

class ListBrowser {
  #top = h('.stack');
  #problem = h('.stack', { role: 'alert' });
  #choices = h('.choices');
  #rows = h('section.card.entries', { tabindex: -1, 'aria-label': 'Values' });
  // cursors has where each page so far began.
  #cursors = [null];
  #name; #filter; #list; #page; #loadedAt; #nextLoad; #signal;

  constructor(name, query, signal) {
    [this.#name, this.#filter, this.#signal, this.#nextLoad] = [name, { q: query.get('q') ?? '', only: query.get('only') === 'entries' ? 'entries' : '' }, signal, latest(signal)];
  }

  elements() {
    watch(interval, this.#signal, () => this.#refresh({ polling: true }));
    return [this.#top, may('edit', this.#name) && this.#addForm(),
      h('.toolbar', searchBox('Search values', this.#filter.q, q => this.#narrow({ q }, typingPause)), this.#choices), this.#problem, this.#rows];
  }

  async load(signal, polling) {
    const list = (await loadLists(signal)).find(({ name }) => name === this.#name);
    if (!list) throw new Failure(404, `The list ${this.#name} has been deleted.`);
    const { q, only } = this.#filter;
    const seemsSame = this.#page && JSON.stringify(list) === JSON.stringify(this.#list) && Date.now() - this.#loadedAt < longInterval;
    if (!(polling && seemsSame && list.size > longList && !only)) {
      this.#page = await get(listPath(this.#name, '/entries'), { query: { search: q || null, only: only || null, after: this.#cursors.at(-1), limit: pageSize }, signal });
      this.#loadedAt = Date.now();
    }
    this.#list = list;
    if (this.#page.entries.length > 0 || this.#cursors.length === 1) return this.#show();
    this.#cursors.pop(); // the last rows have gone
    return this.load(signal);
  }

  async #refresh({ wait = 0, polling = false } = {}) {
    if (polling && this.#rows.ariaBusy) return;
    const signal = this.#nextLoad();
    this.#rows.ariaBusy = polling ? null : 'true';
    await sleep(wait, signal);
    const error = await this.load(signal, polling).then(() => null, reason => reason);
    if (signal.aborted) return;
    this.#rows.ariaBusy = null;
    patch(this.#problem, error && failure(error));
    if (!error) return;
    this.#page = null;
    patch(this.#rows);
  }

  #narrow(changes, wait) {
    remember(Object.assign(this.#filter, changes));
    this.#cursors = [null];
    this.#refresh({ wait });
  }

  #show() {
    const list = this.#list, editable = may('edit', list.name);
    const { entries, total, next } = this.#page;
    patch(this.#top,
      heading([h('a', { href: link('lists') }, 'Lists'), list.name, listBadges(list)], null,
        h('a.button', { href: link('audit', { target: list.name }) }, 'Changes'),
        editable && h('button', { id: 'import', onclick: () => askForImport(list).then(() => this.#refresh()) }, 'Import'),
        editable && list.owner === 'api' && h('button', { id: 'delete', onclick: this.#delete }, 'Delete')),
      h('.card.padded', facts([
        ['Values', count(list.members)], ['Read by', list.readers?.length > 0 ? h('.toolbar.names', readerLinks(list.readers)) : 'no rule'], ['File', list.file && h('code', list.file)],
      ])));
    patch(this.#choices, [['', 'All'], ['entries', ['Added or hidden', h('b', count(list.entries))]]].map(([only, text]) =>
      h('button', { 'aria-pressed': String(only === this.#filter.only), onclick: () => this.#narrow({ only }) }, text)));
    const first = (this.#cursors.length - 1) * pageSize;
    patch(this.#rows, entries.length === 0 ? this.#nothing() : [
      table(this.#columns(editable), entries, row => `=${row.value}`),
      h('footer.toolbar', `${count(first + 1)} to ${count(first + entries.length)} of ${count(total)}`, h('span.push'),
        pager(['Previous', 'Next'], this.#cursors, next, to => this.#turn(to))),
    ]);
  }

  #turn(cursors) {
    this.#cursors = cursors;
    this.#refresh();
  }

  #nothing() {
    if (this.#filter.q) return empty('No value fits', 'The search finds any part of a value, in any case.');
    return this.#filter.only ? empty('Nothing is added or hidden', 'The list has just its own values.') : empty('This list is empty', 'No value is in it.');
  }

  #columns(editable) {
    const button = (row, text, onclick) => h('button.small', { 'aria-label': `${text} ${shown(row.value)}`, onclick }, text);
    return [
      { title: 'Value', class: 'names', cell: row => h('span.mono', { class: row.state === 'hidden' && 'struck' }, shown(row.value)) },
      this.#list.table && { title: 'Data', class: 'names', cell: row => row.data !== undefined && h('span.mono', shorten(printable(stringify(row.data)), longest)) },
      { title: 'State', cell: stateOf },
      { title: 'Changed', class: 'wide quiet', cell: row => row.time && [time(row.time), row.by && ` by ${printable(row.by)}`] },
      editable && {
        title: '', class: 'number',
        cell: row => h('.actions', row.own && row.state !== 'own' && button(row, 'Restore', () => this.#restore(row)), row.state !== 'hidden' && button(row, 'Remove', () => this.#remove(row))),
      },
    ].filter(Boolean);
  }

  // A browser would take an empty value, or dots alone, out of a path.
  #entry(method, value, { query, body }) {
    const inPath = !/^\.{0,2}$/.test(value);
    return call(method, listPath(this.#name, inPath ? `/entries/${encodeURIComponent(value)}` : '/entries'), { query: { ...query, value: inPath ? null : value }, body });
  }

  // done moves the focus off a row that may go.
  async #done(words) {
    toast('good', words);
    if (this.#rows.contains(document.activeElement)) this.#rows.focus({ preventScroll: true });
    await this.#refresh();
  }

  #remove = action(async ({ value, own }) => {
    const span = expirySelect();
    const body = own ? [h('p', 'It is one of the list’s own values, so it is hidden, also after the list is loaded again. You can restore it.'), h('div', span.element)]
      : h('p', 'Rules stop finding it at once.');
    if (!(await ask(`Remove ${shown(value)} from ${this.#name}?`, body, [{ value: 'remove', text: 'Remove', style: 'danger' }]))) return;
    const { expires } = await this.#entry('DELETE', value, { query: { for: span.value() } });
    await this.#done(`Removed ${shown(value)}${expires ? ` until ${clock(expires)}` : ''}.`);
  });

  #restore = action(async ({ value }) => {
    await this.#entry('DELETE', value, { query: { reset: true } });
    await this.#done(`${shown(value)} is as the list has it.`);
  });

  #delete = action(async () => {
    const { name, etag, members, readers } = this.#list;
    if (readers?.length > 0) return ask(`${name} is in use`, h('p', 'Change or delete the rules that read it first: ', readers.join(', '), '.'), []);
    if (!(await ask(`Delete ${name}?`, h('p', `It goes for good, with its ${counted(members, 'value')}.`), [{ value: 'delete', text: 'Delete', style: 'danger' }]))) return null;
    await call('DELETE', listPath(name), { headers: { 'If-Match': etag } });
    toast('good', `Deleted ${name}.`);
    return go(link('lists'));
  });

  #addForm() {
    const value = input({ name: 'value', class: 'mono grow', required: true, placeholder: this.#list.table ? 'Key' : 'Value', 'aria-label': 'Value to add' });
    const data = this.#list.table && input({ name: 'data', class: 'mono grow', required: true, placeholder: 'Data: a text, or JSON', 'aria-label': 'Its data' });
    const span = expirySelect(), problem = h('.stack', { role: 'alert' });
    const add = singly(async () => {
      const typed = value.value;
      try {
        if (typed.trim() === '') throw new Failure(400, 'Enter a value.');
        const row = await this.#entry('PUT', typed.trim(), { query: { for: span.value() }, body: data ? asJSON(data.value) : undefined });
        if (value.value === typed) value.value = '';
        patch(problem);
        await this.#done(`Added ${shown(row.value)}${row.expires ? ` until ${clock(row.expires)}` : ''}.`);
      } catch (error) {
        patch(problem, failure(error));
      }
    });
    return h('form.card.padded.stack.tight', onSubmit(add), h('.toolbar', value, data, span.element, h('button.primary', icon('plus'), 'Add')), problem);
  }
}

// asJSON leaves what begins like an object or an array to the service, which says what is wrong with it.
function asJSON(text) {
  try {
    JSON.parse(text);
    return text;
  } catch {
    return /^\s*[[{]/.test(text) ? text : JSON.stringify(text);
  }
}

function stateOf({ state, expires }) {
  const left = expires && h('span.quiet', { title: `Until ${clock(expires)}` }, `${duration(Math.max(Math.round(between(Date.now(), expires)), 0))} left`);
  return h('.toolbar', state === 'own' ? h('span.quiet', 'listed') : badge(state === 'added' ? 'info' : 'warn', state), left);
}
