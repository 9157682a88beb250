// The small pieces that every page is made of. A tone is good, warn, bad, info or muted.
import { h } from '../lib/dom.js';
import { clock, printable, shorten } from '../lib/format.js';
import { icon } from './icons.js';

export const badge = (tone, text, title) => h('span.badge', { class: tone, title }, text);
export const health = ({ tone, text, reason }) => h('span.health', { class: tone, title: reason }, text);
export const time = (value, options) => h('time', { datetime: value, title: value }, clock(value, options));
export const loading = (text = 'Loading…') => h('p.loading', text);
export const labels = all => Object.entries(all ?? {}).map(([name, value]) => h('span.label', h('span', printable(name)), printable(value)));

export const heading = (title, about, ...actions) =>
  h('header.heading', h('div', h('h1', title), about && h('p', about)), h('.actions', actions));

export const card = (title, aside, ...body) =>
  h('section.card', h('header', h('h2', title), aside && h('.aside', aside)), body);

export const notice = (tone, ...body) => h('.notice', { class: tone }, icon(tone === 'muted' ? 'lock' : tone), h('div', body));
export const notes = all => all?.length > 0 && notice('info', all.map(note => h('p', printable(note))));

// message shows what the service has put in backquotes as code.
export const message = text => printable(text).split(/`([^`]+)`/).map((part, i) => (i % 2 ? h('code', part) : part));

export const empty = (title, advice, ...more) => h('.empty', h('strong', title), h('p', advice), more);

// failure shows an error with the places that it names, and quotes those of a text. A request that was given up shows nothing.
export function failure(error, retry, text) {
  if (error.name === 'AbortError') return null;
  if (error.status === undefined) reportError(error); // the console's own fault, and not an answer of the API
  const lines = text?.split('\n') ?? [];
  const problems = (error.problems ?? []).map(p => h('li', p.line > 0 && `Line ${p.line}: `, message(p.message),
    lines[p.line - 1] && h('pre.code', shorten(printable(lines[p.line - 1].trim()), 300))));
  return notice('bad', h('p.sentence', printable(error.message)), problems.length > 0 && h('ul', problems),
    retry && h('button.small', { onclick: retry }, 'Try again'));
}

// outage stands in for something that is being asked for again and again.
export const outage = error => notice('bad', h('p.sentence', printable(error.message)), h('p.quiet', 'This loads by itself as soon as it can.'));

export const facts = pairs =>
  h('dl.facts', pairs.filter(pair => pair?.[1]).map(([name, value]) => h('div', h('dt', name), h('dd', value))));

// table takes columns of {title, cell, class, sorted}. The class "number" aligns right, and "wide" is left out on a phone.
// Rows that can change places need idOf, so that the focus stays with its row.
export const table = (columns, rows, idOf) => h('.scroll', h('table',
  h('thead', h('tr', columns.map(c => h('th', { class: c.class, scope: 'col', 'aria-sort': c.sorted }, c.title)))),
  h('tbody', rows.map(row => h('tr', { 'data-id': idOf?.(row) }, columns.map(c => h('td', { class: c.class }, c.cell(row))))))));

// pager turns pages that are found by cursors. cursors has where each page so far began, and turn gets them as they are to be.
// A button that leads nowhere is not disabled, since it would lose the focus.
export function pager([back, on], cursors, next, turn) {
  const button = (text, to) => h('button.small', { 'aria-disabled': !to && 'true', onclick: () => to && turn(to) }, text);
  return Boolean(next || cursors.length > 1) && [button(back, cursors.length > 1 && cursors.slice(0, -1)), button(on, next && [...cursors, next])];
}

// select takes options of [value, text].
export const select = (label, options, chosen, choose) =>
  h('select', { 'aria-label': label, onchange: event => choose?.(event.target.value) },
    options.map(([value, text]) => h('option', { value, selected: value === chosen }, text)));

export const searchBox = (label, value, change) => h('label.search', icon('search'),
  h('input', { type: 'search', value, placeholder: label, 'aria-label': label, spellcheck: 'false', oninput: event => change(event.target.value) }));

export const field = (label, control, hint) => h('label.field', h('span', h('b', label), hint && h('span.quiet', ` ${hint}`)), control);
export const input = attributes => h('input', { spellcheck: 'false', autocomplete: 'off', autocapitalize: 'off', ...attributes });

// onSubmit keeps the browser from sending a form itself.
export const onSubmit = action => ({
  onsubmit(event) {
    event.preventDefault();
    action(event);
  },
});

const spans = [['15m', 'Last 15 minutes'], ['1h', 'Last hour'], ['6h', 'Last 6 hours'], ['24h', 'Last 24 hours'], ['7d', 'Last 7 days'], ['30d', 'Last 30 days']];

// sinceSelect offers the usual stretches of history, and the chosen one if it is none of them.
export function sinceSelect(chosen, choose) {
  const stretch = chosen === 'all' ? 'All history' : `Last ${chosen}`;
  const own = [chosen, Number.isNaN(Date.parse(chosen)) ? stretch : `Since ${clock(chosen)}`];
  return select('How far back', spans.some(([value]) => value === chosen) ? spans : [own, ...spans], chosen, choose);
}
