// Links to the drafts that this tab holds, so that none is out of reach.
import { h } from '../lib/dom.js';
import { drafts } from '../lib/drafts.js';
import { ago, printable, shorten } from '../lib/format.js';
import { may } from '../lib/rights.js';
import { link, ruleLink } from '../lib/route.js';
import { notice } from './widgets.js';

const titleOf = ({ id, text }) => id ?? `${shorten(printable(text.match(/^id: *(.+)/m)?.[1] ?? 'without an id'), 64)} (new)`;
const linkOf = ({ id, name }) => (id ? ruleLink(id, 'edit') : link('new', { draft: name }));

export function draftList() {
  const all = drafts().filter(({ id }) => may('edit', id));
  return all.length > 0 && notice('info', h('.toolbar.drafts', h('b', 'Unsaved drafts in this tab:'),
    all.map(draft => h('span', h('a', { href: linkOf(draft) }, titleOf(draft)), h('span.quiet', ` ${ago(draft.time)}`)))));
}
