// Numbers, times and users' text, as people read them.
import { stringify } from './json.js';

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = n => whole.format(Number(n ?? 0));
export const compact = n => short.format(n < 1 ? Math.round(n * 100) / 100 : n);
export const figure = n => (n < 100_000 ? count(n) : compact(n));
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function duration(seconds) {
  if (seconds < 0) return `−${duration(-seconds)}`;
  if (seconds === 0) return '0s';
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))}ms`;
  if (seconds < 59.95) return `${Number(seconds.toFixed(1))}s`;
  const s = Math.round(seconds);
  const parts = [[Math.floor(s / 86400), 'd'], [Math.floor(s / 3600) % 24, 'h'], [Math.floor(s / 60) % 60, 'm'], [s % 60, 's']];
  const first = parts.findIndex(([n]) => n > 0);
  return parts.slice(first, first + 2).filter(([n]) => n > 0).map(part => part.join('')).join(' ');
}

export const between = (from, to) => (new Date(to) - new Date(from)) / 1000;

export function ago(time) {
  const seconds = Math.round(between(time, Date.now()));
  return seconds < 1 ? 'just now' : `${duration(seconds)} ago`;
}

const padded = (n, width = 2) => String(n).padStart(width, '0');
const day = d => `${d.getFullYear()}-${padded(d.getMonth() + 1)}-${padded(d.getDate())}`;

// clock is a local time, with its date unless that is today.
export function clock(time, { millis = false } = {}) {
  const d = new Date(time);
  const text = [d.getHours(), d.getMinutes(), d.getSeconds()].map(n => padded(n)).join(':') + (millis ? `.${padded(d.getMilliseconds(), 3)}` : '');
  return day(d) === day(new Date()) ? text : `${day(d)} ${text}`;
}

// briefClock fits a narrow column: the older the time, the coarser.
export function briefClock(time) {
  const [d, now] = [new Date(time), new Date()];
  if (day(d) === day(now)) return clock(d);
  return d.getFullYear() === now.getFullYear() ? clock(d).slice(5, 16) : day(d);
}

// printable spells out the characters that would hide or reorder text.
export const printable = text => text.replace(/[\p{Cc}\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu,
  c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// A text keeps its quotes only where it could pass for another type.
const ambiguous = /^(|true|false|null|[-\d.]+(?:[eE][-+]?\d+)?|\s.*|.*\s|[[{"].*)$/s;
export const valueText = value => printable(typeof value === 'string' && !ambiguous.test(value) ? value : stringify(value));

// keyTexts is a record's key as the API takes it, where NULL stands for the null in the key of a query.
export const keyTexts = key => (key === undefined ? [] : [key].flat().map(part => part ?? 'NULL'));
export const keyText = key => printable(keyTexts(key).join(', '));
