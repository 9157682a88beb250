// Shows how one text differs from another, with long unchanged stretches folded.
import { diffLines } from '../lib/diff.js';
import { h } from '../lib/dom.js';
import { counted, printable } from '../lib/format.js';
import { highlight, queryStarts } from './highlight.js';

const context = 4;
const signs = { same: ' ', added: '+', removed: '−' };

export function diffView(oldText, newText) {
  const changes = diffLines(oldText, newText);
  const starts = queryStarts(changes.map(line => visible(line.text)));
  const lines = changes.map((line, i) => ({ ...line, queryStart: starts[i] }));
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
  h('span.at', line.before), h('span.at', line.after), h('span.sign', signs[line.change]), h('span', highlight(visible(line.text), line.queryStart)));

// hunksView shows the hunks of a unified diff. Lines before the first hunk's header have no numbers.
export function hunksView(diff) {
  let before = NaN, after = NaN;
  return h('.diff', { tabindex: 0 }, h('div', diff.replace(/\n$/, '').split('\n').map((line, i) => {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    const change = { ' ': 'same', '+': 'added', '-': 'removed' }[line[0]];
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (!change) return (i > 0 || !hunk) && h('.gap', hunk ? '…' : printable(line));
    return row({ change, text: line.slice(1), before: change === 'added' ? null : before++ || null, after: change === 'removed' ? null : after++ || null });
  })));
}
