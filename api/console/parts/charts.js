// Line charts, bar charts and sparklines. Shapes stretch with the page, and labels are HTML so that they do not.
import { fill, h, svg } from '../lib/dom.js';
import { clock, compact, count } from '../lib/format.js';

const canvas = (...shapes) => svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, shapes);

// ceiling returns a round number at or over the values, whose half is round too.
function ceiling(values, least) {
  const most = Math.max(least, ...values);
  const power = 10 ** Math.floor(Math.log10(most));
  return [1, 2, 4, 6, 8, 10].find(step => step * power >= most) * power;
}

function frame({ label, top, format, from, to, hover }, shapes) {
  return h('.chart', { role: 'img', 'aria-label': label },
    h('.scale', [top, top / 2, 0].map(value => h('span', format(value)))),
    h('.plot', { onpointermove: hover, onpointerleave: hideTooltip },
      canvas([0, 50, 100].map(y => svg('path.grid', { d: `M0 ${y}H100` })), shapes)),
    h('.axis', h('span', clock(from)), h('span', clock(to))));
}

function trace(points, colour) {
  if (points.length < 2) return null;
  const line = `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}`;
  return svg('g', { class: colour }, svg('path.area', { d: `${line}V100H${points[0][0].toFixed(2)}z` }), svg('path.line', { d: line }));
}

// lineChart draws series of {name, colour, values} over times in milliseconds. least is the lowest top of its scale.
export function lineChart({ label, times, series, format = compact, least = 1 }) {
  const to = times.at(-1) ?? Date.now();
  const from = times.length > 1 ? times[0] : to - 1000;
  const top = ceiling(series.flatMap(s => s.values), least);
  const x = at => (100 * (at - from)) / (to - from);
  const hover = event => {
    const at = from + fraction(event) * (to - from);
    const i = times.findIndex(t => t >= at);
    if (i >= 0) showTooltip(event, x(times[i]), times[i], series.map(s => [s, format(s.values[i])]));
  };
  return frame({ label, top, format, from, to, hover },
    series.toReversed().map(s => trace(s.values.map((value, i) => [x(times[i]), 100 - (100 * value) / top]), s.colour)));
}

// barChart draws the series side by side, in buckets that begin at times and last for step milliseconds.
export function barChart({ label, times, step, series }) {
  const top = ceiling(series.flatMap(s => s.values), 2);
  const slot = 100 / times.length;
  const width = Math.min((slot * 0.8) / series.length, 4);
  const bars = series.map((s, n) => svg('g', { class: s.colour }, s.values.map((value, i) => {
    const height = Math.max((100 * value) / top, 1.5);
    return value > 0 && svg('rect.column', { x: (i + 0.5) * slot + (n - series.length / 2) * width, y: 100 - height, width, height });
  })));
  const hover = event => {
    const i = Math.min(Math.floor(fraction(event) * times.length), times.length - 1);
    showTooltip(event, (i + 0.5) * slot, times[i], series.map(s => [s, count(s.values[i])]));
  };
  return frame({ label, top, format: compact, from: times[0], to: times.at(-1) + step, hover }, bars);
}

export function sparkline(values, colour) {
  const top = Math.max(...values) || 1;
  return h('.sparkline', canvas(trace(values.map((value, i) => [(100 * i) / (values.length - 1), 95 - (90 * value) / top]), colour)));
}

export const legend = series => h('.legend', series.map(s => h('span.swatch', { class: s.colour }, s.name)));

// ranking draws rows of {name, value, note} as bars against the largest.
export function ranking(rows, colour) {
  const most = Math.max(1, ...rows.map(row => row.value));
  return h('ol.ranking', { class: colour }, rows.map(row => h('li', { 'data-id': row.id },
    h('span.name', row.name), h('span.track', h('span', { style: { width: `${(100 * row.value) / most}%` } })),
    h('span.value', count(row.value), row.note && h('small', row.note)))));
}

function fraction(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
}

function showTooltip(event, percent, at, rows) {
  const box = event.currentTarget.getBoundingClientRect();
  const left = box.left + (box.width * percent) / 100;
  const tooltip = fill(document.getElementById('tooltip'), h('div', { class: left > innerWidth / 2 && 'flipped' },
    h('time', clock(at)), rows.map(([s, text]) => h('p', h('span.swatch', { class: s.colour }, s.name), h('b', text)))));
  Object.assign(tooltip.style, { left: `${left}px`, top: `${box.top}px`, height: `${box.height}px` });
  tooltip.hidden = false;
}

export function hideTooltip() {
  document.getElementById('tooltip').hidden = true;
}
