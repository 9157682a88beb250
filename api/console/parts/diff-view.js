// Shows how one text differs from another, with long unchanged stretches folded.
import { diffLines } from '../lib/diff.js';
import { h } from '../lib/dom.js';
import { counted, printable } from '../lib/format.js';
import { highlight } from './highlight.js';

const context = 4;
const signs = { same: ' ', added: '+', removed: '−' };

export function diffView(oldText, newText) {
  const lines = diffLines(oldText, newText);
  const nearChange = i => lines.slice(Math.max(i - context, 0), i + context + 1).some(line => line.change !== 'same');
  const runs = [];
  lines.forEach((line, i) => {
    const shown = oldText === newText || nearChange(i);
    if (runs.at(-1)?.shown !== shown) runs.push({ shown, lines: [] });
    runs.at(-1).lines.push(line);
  });
  return h('.diff', { tabindex: 0 }, h('div', runs.map(run => (run.shown || run.lines.length < 3 ? run.lines.map(row)
    : h('details', h('summary', counted(run.lines.length, 'unchanged line')), run.lines.map(row))))));
}

// Tabs and the CR of a CRLF are only layout.
const visible = text => text.replace(/\r$/, '').split('\t').map(printable).join('\t');

const row = line => h('.row', { class: line.change },
  h('span.at', line.before), h('span.at', line.after), h('span.sign', signs[line.change]), h('span', highlight(visible(line.text))));
