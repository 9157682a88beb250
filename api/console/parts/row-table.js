// The rows of a query, as a table.
import { h } from '../lib/dom.js';
import { counted, printable, shorten, valueText } from '../lib/format.js';
import { isContainer } from '../lib/json.js';
import { badge, notice, table } from './widgets.js';

const mostColumns = 60, longestValue = 200;

// rowTable takes the query's columns, in which * stands for the rows' other fields. The last open rows may yet change.
export function rowTable(selected, rows, open) {
  const others = [...new Set(rows.flatMap(Object.keys))].filter(name => !selected.includes(name));
  const names = selected.flatMap(name => (name === '*' && others.length > 0 ? others : [name]));
  const openRows = new Set(rows.slice(rows.length - open));
  const columns = names.slice(0, mostColumns).map(name => ({
    title: shorten(printable(name), longestValue), cell: row => cell(valueOf(row, name)),
    class: rows.every(row => isNumberOrNull(valueOf(row, name))) && 'number',
  }));
  const state = { title: 'State', cell: row => openRows.has(row) && badge('warn', 'open', 'It may differ once more events come') };
  return [
    names.length > mostColumns && h('.padded', notice('warn', `The table leaves out ${counted(names.length - mostColumns, 'more column')}. Name the ones that you need.`)),
    h('.row-table', table(open > 0 ? [...columns, state] : columns, rows)),
  ];
}

const valueOf = (row, name) => (Object.hasOwn(row, name) ? row[name] : null);

// An object that is no container is a number with many digits.
const isNumberOrNull = value => typeof value === 'number' || (typeof value === 'object' && !isContainer(value));

function cell(value) {
  if (value === null) return h('i.quiet', 'NULL');
  const text = valueText(value);
  return text.length > longestValue ? h('details', h('summary', shorten(text, longestValue / 4)), text) : text;
}
