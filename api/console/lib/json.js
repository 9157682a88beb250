// JSON whose numbers keep all their digits. JSON.parse alone would round a 19-digit id.

// Exact is a number that a double cannot hold.
class Exact {
  constructor(digits) { this.digits = digits; }
  toString() { return this.digits; }
}

// No event can guess this name, so none can pass an object off as a number.
const marker = crypto.getRandomValues(new Uint32Array(4)).join('-');
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const mayRound = /[\d.]{16}|\d[eE][+-]?\d{3}[,\]}\s]/;

export function parse(text) {
  if (!mayRound.test(text)) return JSON.parse(text);
  const marked = text.replace(stringOrNumber, token =>
    (token[0] === '"' || String(Number(token)) === token ? token : `{"${marker}":"${token}"}`));
  return JSON.parse(marked, (_, value) => (value?.[marker] ? new Exact(value[marker]) : value));
}

export const isContainer = value => typeof value === 'object' && value !== null && !(value instanceof Exact);

// stringify writes one line, or with an indent, a line for each field.
export function stringify(value, indent = '', margin = '\n') {
  if (!isContainer(value)) return value instanceof Exact ? value.digits : JSON.stringify(value);
  const list = Array.isArray(value);
  const inner = margin + indent;
  const items = Object.entries(value).map(([name, item]) => (list ? '' : `${JSON.stringify(name)}: `) + stringify(item, indent, inner));
  const body = indent && items.length ? inner + items.join(`,${inner}`) + margin : items.join(', ');
  return list ? `[${body}]` : `{${body}}`;
}
