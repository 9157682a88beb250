// What all pages of one rule share: its heading, its actions and its tabs.
import { call, get, rulePath } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { counted, printable } from '../lib/format.js';
import { healthOf } from '../lib/health.js';
import { onPoll } from '../lib/monitor.js';
import { go, link, ruleLink } from '../lib/route.js';
import { ask, toast, toastFailure } from './dialogs.js';
import { icon } from './icons.js';
import { badge, heading, health } from './widgets.js';

export const loadRule = (id, signal) => get(rulePath(id, '/status'), { signal });

export function ruleFrame(rule, tab, signal) {
  const tabs = [['', 'Live'], ['edit', rule.owner === 'file' ? 'Text' : 'Edit'], ['explain', 'Explain'], ['versions', 'Versions']];
  const top = h('div');
  const show = figures => patch(top, head({ ...rule, ...(figures && !figures.warming && { paused: figures.paused, version: figures.version }) }, figures));
  onPoll(signal, ({ status }) => show(status?.rules.find(figures => figures.id === rule.id)));
  show(rule.health);
  return [top, h('nav.tabs', { 'aria-label': 'Rule' },
    tabs.map(([path, text]) => h('a', { href: ruleLink(rule.id, path), 'aria-current': path === tab && 'page' }, text)))];
}

export const roleBadges = rule => [
  rule.feature && badge('teal', 'feature', 'It keeps values that other rules read'),
  rule.unreported && badge('teal', 'unreported', 'Its records exist only for the rules that read them'),
  rule.shadow && badge('violet', 'shadow'),
];

function head(rule, figures) {
  return heading(
    [h('a', { href: link('rules') }, 'Rules'), rule.id, badge('muted', `v${rule.version}`), roleBadges(rule), health(healthOf(rule, figures))],
    rule.description && printable(rule.description),
    !rule.feature && !rule.unreported && h('a.button', { href: link('records', { rule: rule.id }) }, 'Records'),
    h('button', { id: 'pause', onclick: () => setPaused(rule, figures).catch(toastFailure) }, icon(rule.paused ? 'play' : 'pause'), rule.paused ? 'Resume' : 'Pause'),
    rule.owner === 'api' && h('button', { onclick: () => remove(rule).catch(toastFailure) }, 'Delete'));
}

const confirmChange = (done, pending) => (pending ? toast('warn', `${done}, but that is not in force yet: ${printable(pending)}.`) : toast('good', `${done}.`));

async function setPaused({ id, paused, readers }, figures) {
  const warning = `It will see no events until it is resumed, and drops what it holds for ${counted(figures?.keys ?? 0, 'key')}.`;
  if (!paused && !(await ask(`Pause ${id}?`, [h('p', warning), readers && h('p', `Meanwhile it gives nothing to ${readers.join(', ')}.`)], [{ value: 'pause', text: 'Pause' }]))) return;
  const { pending, warming } = await call('POST', rulePath(id, paused ? '/resume' : '/pause'));
  confirmChange(`${paused ? 'Resumed' : 'Paused'} ${id}`, warming ? 'it reads the history first' : pending);
  go(location.hash);
}

async function remove({ id }) {
  const { etag } = await loadRule(id);
  const warning = h('p', 'Its text, versions and state go for good. Its records stay.');
  if (!(await ask(`Delete ${id}?`, warning, [{ value: 'delete', text: 'Delete', style: 'danger' }]))) return;
  const { pending } = await call('DELETE', rulePath(id), { headers: { 'If-Match': etag } });
  confirmChange(`Deleted ${id}`, pending);
  go(link('rules'));
}
