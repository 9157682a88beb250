// What the boxes of a rule's diagram say, and how one is drawn.
import { svg } from '../lib/dom.js';
import { count, figure, printable, shorten } from '../lib/format.js';

export const boxWidth = 216;
const columns = 27, mostLines = 8, lineHeight = 16, headHeight = 34, footHeight = 30, sketchHeight = 52;

const links = {
  next: ['next', 'strict'], notNext: ['not next', 'strict'],
  followedBy: ['followed by', 'relaxed'], notFollowedBy: ['not followed by', 'relaxed'], followedByAny: ['followed by any', 'any'],
};

export function boxesOf(rule) {
  if (rule.stages) return rule.stages.flatMap(stageBoxes);
  const boxes = rule.elements?.map(elementBox) ?? [rule.feature ? featureBox(rule.feature) : windowBox(rule.window)];
  if (rule.aggregates) boxes.push({ kind: 'test', title: 'aggregate', code: rule.aggregates.map(formula) });
  if (rule.having) boxes.push({ kind: 'test', title: 'having', code: [rule.having] });
  return boxes;
}

const ownBoxes = ['filter', 'define', 'having', 'columns'];

// A stage of a query has a box for its operator, and one for each clause that tests or shapes rows.
function stageBoxes({ kind, clauses }, index) {
  const box = name => ({ kind: 'test', title: name, code: clauses.filter(clause => clause.name === name).map(clause => clause.text) });
  const settings = clauses.filter(clause => !ownBoxes.includes(clause.name)).map(({ name, text }) => (name === kind || name === 'aggregate' ? text : `${name} ${text}`));
  const [filter, ...others] = ownBoxes.map(box);
  const [first, ...rest] = [filter, { kind: 'window', title: kind, code: settings }, ...others].filter(({ code }) => code.length > 0);
  return [{ ...first, link: index > 0 ? [`stage ${index + 1}`] : [] }, ...rest];
}

function elementBox(e) {
  const [word, linkStyle] = links[e.link] ?? [];
  const details = [e.key && `key ${e.key.join(', ')}`, e.greedy && 'greedy', e.consecutive && 'consecutive', e.allowCombinations && 'any combination',
    e.gap && `gap under ${e.gap}`, e.until && `until ${e.until}`].filter(Boolean).join(', ');
  const box = { link: [word, e.within && `within ${e.within}`].filter(Boolean), linkStyle, repeats: repeatsOf(e), optional: e.optional };
  if (e.group) return { ...box, group: e.group.map(elementBox), note: shorten(printable(details), 44) };
  const step = { ...box, title: e.name, code: e.where ? [e.where] : [], details: [!e.where && 'any event', details].filter(Boolean) };
  return e.link.startsWith('not') ? { ...step, kind: 'negation' } : { ...step, kind: 'step', open: e.open, reached: e.reached };
}

function repeatsOf({ min, max }) {
  if (max === null) return `${count(min)} or more`;
  if (max === 1) return '';
  return min === max ? `${count(min)} times` : `${count(min)} to ${count(max)} times`;
}

function windowBox(w) {
  const [kind, size] = Object.entries(w).find(([name]) => name in sketches);
  const settings = Object.entries(w).filter(([name]) => name !== kind).map(([name, value]) => `${name}: ${value}`);
  return { kind: 'window', title: size === true ? kind : `${kind} ${size}`, sketch: sketches[kind], code: settings };
}

const featureBox = ({ over, every }) => ({ kind: 'window', title: `over ${over}`, sketch: [[65, 192, 1]], code: every ? [`every: ${every}`] : [] });

export const formula = ({ name, expression, over, every }) =>
  [`${name} = ${expression}`, over && `over ${over}`, every && `every ${every}`].filter(Boolean).join(' ');

// Each sketch is the windows, as [from, to, row], that its kind lays over these same events.
const sketchEvents = [8, 22, 36, 78, 92, 108, 150, 166, 182];
const sketches = {
  tumbling: [[0, 62, 1], [65, 127, 1], [130, 192, 1]],
  sliding: [[0, 100, 0], [46, 146, 1], [92, 192, 2]],
  session: [[4, 56, 1], [74, 128, 1], [146, 192, 1]],
  count: [[3, 41, 1], [73, 113, 1], [145, 187, 1]],
  global: [[0, 192, 1]],
};

// A line takes all that is left if it can. Otherwise it ends before && or ||, after " =", at a space, or anywhere.
const lineOfText = new RegExp([...['$', ' (?:&&|\\|\\||and|or) ', '(?<= =) ', ' '].map(end => `\\S.{0,${columns - 1}}(?=${end})`), `\\S{${columns}}`].join('|'), 'gu');

const wrap = text => printable(text.replace(/\s+/g, ' ')).match(lineOfText) ?? [];

function linesOf({ code, details = [] }) {
  const styled = (texts, style) => texts.flatMap(wrap).map(text => ({ text, style }));
  const lines = [...styled(code, 'condition'), ...styled(details, 'condition detail')];
  return lines.length > mostLines ? [...lines.slice(0, mostLines - 1), { text: '…', style: 'condition' }] : lines;
}

const hasFoot = box => box.kind === 'step' || box.kind === 'negation';

export const heightOf = box => headHeight + (box.sketch ? sketchHeight : 0) + linesOf(box).length * lineHeight + 10 + (hasFoot(box) ? footHeight : 0);

export function drawBox(box, { x, y, width, height }) {
  const textTop = headHeight + (box.sketch ? sketchHeight : 0) + 8;
  return svg('g.box', { class: `${box.kind}${box.open ? ' busy' : ''}`, transform: `translate(${x} ${y})` },
    svg('title', [box.title, ...box.code, ...(box.details ?? [])].join('\n')),
    svg('rect.frame', { width, height, rx: 10 }),
    box.kind === 'negation' && svg('path.ban', { d: `M${width - 20} 13a6 6 0 1 0 .01 0m-4.2 10.2l8.4-8.4` }),
    svg('text.name', { x: 12, y: 20 }, shorten(box.title, 22)),
    box.sketch && sketch(box.sketch),
    linesOf(box).map((line, i) => svg('text', { class: line.style, x: 12, y: textTop + i * lineHeight }, line.text)),
    hasFoot(box) && svg('g', { transform: `translate(0 ${height - footHeight})` }, svg('path.divider', { d: `M0 0H${width}` }), foot(box)));
}

function foot(box) {
  const y = footHeight / 2;
  if (box.kind === 'negation') return svg('text.figure', { x: 12, y }, 'must not happen');
  return [
    svg('circle.pulse', { cx: 16, cy: y, r: 3.5 }),
    svg('text.figure.open', { x: 26, y }, `${figure(box.open)} open`),
    svg('text.figure.reached', { x: boxWidth - 12, y }, `${figure(box.reached)} reached`),
  ];
}

function sketch(windows) {
  return svg('g.sketch', { transform: `translate(12 ${headHeight + 2})` },
    windows.map(([from, to, row]) => svg('rect', { x: from, y: row * 11, width: to - from, height: 8, rx: 3 })),
    svg('path.divider', { d: 'M0 42H192' }), sketchEvents.map(cx => svg('circle', { cx, cy: 42, r: 3 })));
}
