// Draws a rule, as GET /v1/rules/{id}/steps gives it: a chain of boxes that runs across, or on a phone, downward.
import { h, svg } from '../lib/dom.js';
import { boxesOf, boxWidth, drawBox, heightOf } from './diagram-boxes.js';

const groupPadding = 18, loopRoom = 38, bypassRoom = 28, endWidth = 84, endHeight = 34;

export function diagram(rule, downward) {
  const boxes = boxesOf(rule);
  const pen = new Pen(downward, boxes);
  const chain = pen.chain(boxes, 14, true);
  const end = pen.finish(chain.end, rule);
  let below = chain.below;
  if (rule.within) below = pen.bracket(chain.start, chain.end, below + 18, `all within ${rule.within}`);
  const [length, breadth] = [end + 4, chain.above + below + 12];
  const [width, height] = pen.point(length, breadth);
  const [x, y] = pen.point(0, -chain.above - 6);
  return h('.diagram', { tabindex: 0, role: 'group', 'aria-label': `Diagram of ${rule.id}` },
    svg('svg', { viewBox: `${x} ${y} ${width} ${height}`, style: { 'max-width': `${width}px`, 'min-width': `${width * 0.72}px` } },
      svg('circle.origin', pen.centre(8, 0), svg('title', 'An event is offered')), pen.shapes));
}

// Pen works in two coordinates, along the chain and across it, so that one layout serves both directions.
class Pen {
  shapes = [];

  constructor(downward, boxes) {
    const leaves = list => list.flatMap(box => (box.group ? leaves(box.group) : [box]));
    this.downward = downward;
    this.boxHeight = Math.max(...leaves(boxes).map(heightOf));
  }

  point(along, across) { return this.downward ? [across, along] : [along, across]; }

  centre(along, across) {
    const [cx, cy] = this.point(along, across);
    return { cx, cy, r: 5 };
  }

  rectangle(from, to, above, below) {
    const [[x, y], [width, height]] = [this.point(from, -above), this.point(to - from, above + below)];
    return { x, y, width, height };
  }

  // path takes a command and its points, again and again.
  path(style, ...parts) {
    this.shapes.push(svg('path', { class: style, d: parts.map(part => (Array.isArray(part) ? this.point(...part).join(' ') : part)).join(' ') }));
  }

  // caption writes along the chain.
  caption(style, along, across, text) {
    const [x, y] = this.point(along, across);
    this.shapes.push(svg('text.caption', { class: style, x, y, transform: this.downward && `rotate(-90 ${x} ${y})` }, text));
  }

  // chain draws boxes one after another. It returns where they start and end, and how far they reach to each side.
  chain(boxes, from, outermost) {
    const reach = { end: from, above: 0, below: 0 };
    boxes.forEach((box, i) => {
      const start = i > 0 || outermost ? this.link(reach.end, box.link, box.linkStyle) : from;
      const drawn = this.element(box, start);
      reach.start ??= start;
      Object.assign(reach, { end: drawn.end, above: Math.max(reach.above, drawn.above), below: Math.max(reach.below, drawn.below) });
    });
    return reach;
  }

  link(from, words = [], style = '') {
    const widest = Math.max(0, ...words.map(word => word.length));
    const to = from + (this.downward ? 34 + 12 * words.length : Math.max(38, 24 + 6.4 * widest));
    this.path(`wire ${style}`, 'M', [from, 0], 'L', [to - 6, 0]);
    this.path('tip', 'M', [to - 1, 0], 'L', [to - 9, -4], [to - 9, 4], 'z');
    words.forEach((word, i) => {
      const middle = (from + to) / 2 - 2;
      const place = this.downward ? { x: 10, y: middle + 14 * i - 7 * (words.length - 1), class: 'beside' } : { x: middle, y: i ? 14 * i : -12 };
      this.shapes.push(svg('text.caption', place, word));
    });
    return to;
  }

  element(box, start) {
    const reach = box.group ? this.group(box, start) : this.box(box, start);
    if (box.repeats) reach.above = this.loop(start, reach.end, reach.above, box.repeats);
    if (box.optional) reach.below = this.bypass(start, reach.end, reach.below);
    return reach;
  }

  box(box, start) {
    const [length, breadth] = this.downward ? [heightOf(box), boxWidth] : [boxWidth, this.boxHeight];
    this.shapes.push(drawBox(box, this.rectangle(start, start + length, breadth / 2, breadth / 2)));
    return { end: start + length, above: breadth / 2, below: breadth / 2 };
  }

  group(box, start) {
    const behind = this.shapes.length;
    const inner = this.chain(box.group, start + groupPadding, false);
    const reach = { end: inner.end + groupPadding, above: inner.above + 12, below: inner.below + (box.note ? 28 : 12) };
    this.shapes.splice(behind, 0, svg('rect.group', { ...this.rectangle(start, reach.end, reach.above, reach.below), rx: 14 }));
    this.path('wire', 'M', [start, 0], 'L', [start + groupPadding, 0], 'M', [inner.end, 0], 'L', [reach.end, 0]);
    if (box.note) this.caption('', (start + reach.end) / 2, reach.below - 14, box.note);
    return reach;
  }

  loop(start, end, above, text) {
    const [from, to, top] = [end - 28, start + 28, -above - 20];
    this.path('wire loop', 'M', [from, -above], 'L', [from, top + 9], 'Q', [from, top], [from - 9, top],
      'L', [to + 9, top], 'Q', [to, top], [to, top + 9], 'L', [to, -above - 6]);
    this.path('tip loop', 'M', [to, -above - 1], 'L', [to - 4, -above - 9], [to + 4, -above - 9], 'z');
    this.caption('loop', (start + end) / 2, top - 10, text);
    return above + loopRoom;
  }

  bypass(start, end, below) {
    const [from, to, bottom] = [start - 14, end + 10, below + 12];
    this.path('wire optional', 'M', [from, 0], 'L', [from, bottom - 9], 'Q', [from, bottom], [from + 9, bottom],
      'L', [to - 9, bottom], 'Q', [to, bottom], [to, bottom - 9], 'L', [to, 0]);
    this.caption('', (start + end) / 2, bottom + 10, 'optional');
    return below + bypassRoom;
  }

  bracket(start, end, at, text) {
    this.path('wire span', 'M', [start, at - 6], 'L', [start, at], [end, at], [end, at - 6]);
    this.caption('', (start + end) / 2, at + 12, text);
    return at + 20;
  }

  finish(from, rule) {
    const start = this.link(from, rule.for ? [`for ${rule.for}`] : []);
    const [length, breadth] = this.point(endWidth, endHeight);
    const [x, y] = this.point(start + length / 2, 0);
    this.shapes.push(svg('g.finish',
      svg('rect', { ...this.rectangle(start, start + length, breadth / 2, breadth / 2), rx: endHeight / 2 }), svg('text', { x, y }, rule.feature ? 'values' : 'match')));
    return start + length;
  }
}
