// Colours a line of a rule file, of a query or of JSON. It goes by the look of each token, so half-typed text is no trouble.
import { h } from '../lib/dom.js';

const tokens = new RegExp([
  String.raw`(?<comment>(?<=^|\s)#.*)`,
  String.raw`(?<link>\b(?:begin|next|followedBy|followedByAny|notNext|notFollowedBy)(?=:(?:\s|$)))`,
  String.raw`(?<key>(?<![\w.@-])(?:\w[\w.@-]*|"[^"\\]*")(?=:(?:\s|$)))`,
  String.raw`(?<string>"(?:[^"\\]|\\.)*"|(?<!\w)'[^']*')`,
  String.raw`(?<number>(?<![\w.-])-?\d[\d.]*(?:(?:ns|us|ms|[smhd])[\d.]*)*(?![\w-])|\b(?:true|false|nil|null)\b)`,
  String.raw`(?<call>\b[A-Za-z]\w*(?=\())`,
  String.raw`(?<operator>&&|\|\||[=!<>]=|\?\?|[<>]|\b(?:not in|in|not|and|or|matches|contains|startsWith|endsWith)\b)`,
].join('|'), 'g');

// Words such as day or order are left out or need their neighbour, since they are also the names of fields.
const keywords = `select from where having as with distinct filter over window table descriptor interval case when then else end escape
  (?:group|order|partition)\\s+by rows range unbounded preceding current\\s+row match_recognize measures (?:one\\s+row|all\\s+rows)\\s+per\\s+match
  after\\s+match\\s+skip(?:\\s+past\\s+last\\s+row|\\s+to\\s+next\\s+row|\\s+to(?:\\s+first|\\s+last)?)? pattern permute within subset define running final`.split(/[ \n]+/);

const sqlTokens = new RegExp([
  String.raw`(?<comment>--.*|/\*.*?(?:\*/|$))`,
  String.raw`(?<string>'[^']*')`,
  '(?<name>"[^"]*"|`[^`]*`)',
  String.raw`(?<key>(?<![\w.])(?:${keywords.toSorted((a, b) => b.length - a.length).join('|')})\b|(?<=' )(?:millisecond|second|minute|hour|day|week)s?\b)`,
  String.raw`(?<operator>\|\||[<>!]=|[<>=]|(?<![\w.])(?:and|or|not|is|in|like|between)\b)`,
  String.raw`(?<number>(?<![\w.])(?:\d[\d.]*(?:e[+-]?\d+)?|true|false|null)\b)`,
  String.raw`(?<call>\b[a-z]\w*(?=\())`,
].join('|'), 'gi');

const longestColoured = 2000;

// queryStarts returns, for each line of a rule file, where the text of its sql begins, or null.
export function queryStarts(lines) {
  let margin = null; // that of the key sql, while its value goes on
  return lines.map(line => {
    const indent = line.search(/\S/);
    if (margin !== null && (indent > margin || indent < 0)) return 0;
    const key = line.match(/^(\s*(?:- )?)sql:(?=\s|$)(\s*(?:[|>"'#].*)?)/);
    margin = key ? key[1].length : null;
    return key ? key[0].length : null;
  });
}

// highlight takes the line for SQL from queryStart on, if that is given.
export function highlight(line, queryStart = null) {
  if (line.length > longestColoured) return [line];
  if (queryStart !== null) return [...highlight(line.slice(0, queryStart)), ...coloured(line.slice(queryStart), sqlTokens)];
  const prose = line.match(/^(\s*(?:- )?)(description|name)(: .*)$/);
  if (prose) return [prose[1], h('span.t-key', prose[2]), prose[3]];
  return coloured(line, tokens);
}

function coloured(line, pattern) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(pattern)) {
    const kind = Object.keys(match.groups).find(name => match.groups[name] !== undefined);
    parts.push(line.slice(end, match.index), h(`span.t-${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}
