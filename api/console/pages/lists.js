// All lists and lookup tables, and the rules that read them.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { may } from '../lib/rights.js';
import { go, listLink, remember, ruleLink } from '../lib/route.js';
import { watch } from '../lib/timing.js';
import { icon } from '../parts/icons.js';
import { askForImport } from '../parts/list-import.js';
import { badge, empty, heading, searchBox, table } from '../parts/widgets.js';

const interval = 5000, namedReaders = 5;

export const loadLists = async signal => (await get('v1/lists', { signal })).lists;
export const listBadges = list => [list.table && badge('teal', 'table', 'A lookup table'), list.owner === 'file' && badge('muted', 'file', list.file)];
export const readerLinks = ids => ids.map(id => h('a', { href: ruleLink(id) }, id));

export async function listsPage({ query, signal }) {
  let lists = await loadLists(signal), search = query.get('q') ?? '';
  const body = h('.card');
  const create = () => askForImport(null).then(name => name && go(listLink(name)));
  const newList = () => may('edit') && h('button.primary', { onclick: create }, icon('plus'), 'New list');

  function show() {
    const found = lists.filter(({ name, readers }) => [name, ...readers ?? []].join(' ').toLowerCase().includes(search.trim().toLowerCase()));
    if (lists.length === 0) patch(body, empty('No lists yet', ['A rule tests a value against a list, as in ', h('code', 'card in list("blocked")'), '.'], newList()));
    else patch(body, found.length === 0 ? empty('No list fits', 'To find a value, open its list.') : table(columns, found, list => list.name));
  }

  function narrow(q) {
    search = q;
    remember({ q });
    show();
  }

  watch(interval, signal, async () => {
    lists = await loadLists(signal).catch(() => lists); // the bar above tells of an outage
    show();
  });
  show();
  return [heading('Lists', 'Values and lookup tables that rules read. Changing one keeps the state of its rules', newList()),
    h('.toolbar', searchBox('Search lists and their readers', search, narrow)), body];
}

const readersOf = ({ name, readers }) => (readers?.length > 0
  ? h('.toolbar.names', readerLinks(readers.slice(0, namedReaders)), readers.length > namedReaders && h('a.quiet', { href: listLink(name) }, `and ${count(readers.length - namedReaders)} more`))
  : h('span.quiet', 'no rule'));

const columns = [
  { title: 'List', class: 'names', cell: list => h('.toolbar', h('a', { href: listLink(list.name) }, h('b', list.name)), listBadges(list)) },
  { title: 'Read by', cell: readersOf },
  { title: 'Values', class: 'number', cell: list => count(list.members) },
  { title: 'Added or hidden', class: 'number wide', cell: list => h('span', { class: !list.entries && 'quiet' }, count(list.entries)) },
];
