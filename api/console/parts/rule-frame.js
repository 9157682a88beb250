// What all pages of one rule share: its heading, its actions and its tabs.
import { call, rulePath } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { counted, printable } from '../lib/format.js';
import { healthOf } from '../lib/health.js';
import { loadRule } from '../lib/live-rule.js';
import { may } from '../lib/rights.js';
import { go, link, ruleLink } from '../lib/route.js';
import { action, ask, toast } from './dialogs.js';
import { icon } from './icons.js';
import { badge, heading, health, notice } from './widgets.js';

export const canEdit = rule => rule.owner !== 'file' && may('edit', rule.id);

// ruleFrame follows a LiveRule.
export function ruleFrame(live, tab) {
  const [top, nav] = [h('.stack'), h('nav.tabs', { 'aria-label': 'Rule' })];
  const actions = { pause: action(rule => setPaused(rule, live)), remove: action(() => remove(live.id)) };
  function show(rule) {
    const tabs = [['', 'Live'], ['edit', canEdit(rule ?? live) ? 'Edit' : 'Text'], ['explain', 'Explain'], ['versions', 'Versions']];
    patch(top, rule ? head(rule, actions) : gone(live.id));
    patch(nav, tabs.map(([path, text]) => h('a', { href: ruleLink(live.id, path), 'aria-current': path === tab && 'page' }, text)));
  }
  live.onLoad(show);
  show(live.rule);
  return [top, nav];
}

export const roleBadges = rule => [
  rule.feature && badge('teal', 'feature', 'It keeps values that other rules read'),
  rule.unreported && badge('teal', 'unreported', 'Its records exist only for the rules that read them'),
  rule.shadow && badge('violet', 'shadow'),
];

const title = (id, ...more) => [h('a', { href: link('rules') }, 'Rules'), id, more];
const auditLink = id => link('audit', { target: id });

const gone = id => [
  heading(title(id, badge('bad', 'deleted'))),
  notice('warn', h('b', 'This rule has been deleted. '), 'The ', h('a', { href: auditLink(id) }, 'audit trail'), ' says when, and by whom.'),
];

function head(stored, actions) {
  const figures = stored.health;
  const rule = { ...stored, ...(figures && !figures.warming && { paused: figures.paused, version: figures.version }) };
  return heading(
    title(rule.id, badge('muted', `v${rule.version}`), roleBadges(rule), health(healthOf(rule, figures))),
    rule.description && printable(rule.description),
    !rule.feature && !rule.unreported && h('a.button', { href: link('records', { rule: rule.id }) }, 'Records'),
    h('a.button', { href: auditLink(rule.id) }, 'Changes'),
    may('edit', rule.id) && h('button', { id: 'pause', onclick: () => actions.pause(rule) }, icon(rule.paused ? 'play' : 'pause'), rule.paused ? 'Resume' : 'Pause'),
    canEdit(rule) && h('button', { id: 'delete', onclick: actions.remove }, 'Delete'));
}

const confirmChange = (done, pending) => (pending ? toast('warn', `${done}, but that is not in force yet: ${printable(pending)}.`) : toast('good', `${done}.`));

async function setPaused({ id, paused, readers, health: figures }, live) {
  const warning = `It will see no events until it is resumed, and drops what it holds for ${counted(figures?.keys ?? 0, 'key')}.`;
  if (!paused && !(await ask(`Pause ${id}?`, [h('p', warning), readers && h('p', `Meanwhile it gives nothing to ${readers.join(', ')}.`)], [{ value: 'pause', text: 'Pause' }]))) return;
  const { pending, warming } = await call('POST', rulePath(id, paused ? '/resume' : '/pause'));
  confirmChange(`${paused ? 'Resumed' : 'Paused'} ${id}`, warming ? 'it reads the history first' : pending);
  await live.refresh();
}

async function remove(id) {
  const { etag } = await loadRule(id);
  const warning = h('p', 'Its text, versions and state go for good. Its records and its audit trail stay.');
  if (!(await ask(`Delete ${id}?`, warning, [{ value: 'delete', text: 'Delete', style: 'danger' }]))) return;
  const { pending } = await call('DELETE', rulePath(id), { headers: { 'If-Match': etag } });
  confirmChange(`Deleted ${id}`, pending);
  go(link('rules'));
}
