// Colours a line of a rule file, or of JSON. It goes by the look of each token, so half-typed text is no trouble.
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

const longestColoured = 2000;

export function highlight(line) {
  if (line.length > longestColoured) return [line];
  const prose = line.match(/^(\s*(?:- )?)(description|name)(: .*)$/);
  if (prose) return [prose[1], h('span.t-key', prose[2]), prose[3]];
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(tokens)) {
    const kind = Object.keys(match.groups).find(name => match.groups[name] !== undefined);
    parts.push(line.slice(end, match.index), h(`span.t-${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}
