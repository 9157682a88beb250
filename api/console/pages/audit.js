// Who changed what, and when.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { clock, printable, shorten } from '../lib/format.js';
import { listLink, remember, ruleLink } from '../lib/route.js';
import { latest, sleep, watch } from '../lib/timing.js';
import { hunksView } from '../parts/diff-view.js';
import { scopeOf } from '../parts/silence-list.js';
import { badge, empty, failure, heading, input, pager, select, time } from '../parts/widgets.js';

const interval = 5000, typingPause = 250, pageSize = 100;

const kinds = [['', 'All changes'], ['rule', 'Rules'], ['list', 'Lists'], ['entry', 'List entries'], ['silence', 'Silences'], ['savepoint', 'Savepoints']];

// The tone of each action, and its words.
const actions = {
  'rule.create': ['good', 'created the rule'], 'rule.edit': ['info', 'edited the rule'], 'rule.delete': ['bad', 'deleted the rule'],
  'rule.pause': ['warn', 'paused the rule'], 'rule.resume': ['good', 'resumed the rule'],
  'list.create': ['good', 'created the list'], 'list.edit': ['info', 'replaced the list'], 'list.delete': ['bad', 'deleted the list'],
  'entry.add': ['good', 'added to the list'], 'entry.remove': ['warn', 'removed from the list'], 'entry.reset': ['info', 'reset a value of the list'],
  'entry.import': ['good', 'imported into the list'], 'entry.restore': ['violet', 'restored the entries of the list'],
  'silence.add': ['warn', 'began a silence'], 'silence.end': ['good', 'ended a silence'], 'savepoint.restore': ['violet', 'restored a savepoint'],
};

export async function auditPage({ query, signal }) {
  const filter = Object.fromEntries(['target', 'by', 'kind'].map(name => [name, query.get(name) ?? '']));
  // cursors has where each page so far began.
  let cursors = [null];
  const load = loading => get('v1/audit', {
    query: { ...Object.fromEntries(Object.entries(filter).filter(([, value]) => value)), after: cursors.at(-1), limit: pageSize }, signal: loading,
  });
  let page = await load(signal);
  const [list, problem, nextLoad] = [h('section.card', { 'aria-label': 'Changes' }), h('.stack'), latest(signal)];

  async function refresh(wait = 0) {
    const loading = nextLoad();
    await sleep(wait, loading);
    try {
      page = await load(loading);
      patch(problem);
      show();
    } catch (error) {
      if (!loading.aborted) patch(problem, failure(error, () => refresh()));
    }
  }

  function narrow(changes, wait) {
    remember(Object.assign(filter, changes));
    cursors = [null];
    refresh(wait);
  }

  function turn(to) {
    cursors = to;
    refresh().then(() => scrollTo(0, 0));
  }

  function show() {
    const paged = cursors.length > 1 || page.next;
    patch(list, h('ul.items.changes', page.changes.map(changeRow)),
      page.changes.length === 0 && (Object.values(filter).some(Boolean) ? empty('No change fits', 'Names must be whole and exact.') : empty('Nothing has been changed yet', 'Each change to a rule, a list or a silence is listed here.')),
      (paged || page.since) && h('footer.toolbar', h('span', page.since && !page.next && `Changes before ${clock(page.since)} are no longer kept.`), h('span.push'),
        pager(['Newer', 'Older'], cursors, page.next, turn)));
  }

  const box = (name, label, type) => input({
    name, type, class: 'key-box', value: filter[name], placeholder: label, 'aria-label': label, oninput: event => narrow({ [name]: event.target.value.trim() }, typingPause),
  });
  watch(interval, signal, () => refresh());
  show();
  return [heading('Audit trail', 'Every change to a rule, a list or a silence, the newest first'),
    h('.toolbar', box('target', 'Rule or list', 'search'), box('by', 'Token or file'), select('Kind', kinds, filter.kind, kind => narrow({ kind }))), problem, list];
}

function targetOf({ action, target, version, value, time: at }) {
  if (action.endsWith('.delete')) return h('b', printable(target));
  if (action.startsWith('rule.')) return [h('a', { href: ruleLink(target) }, target), version > 0 && [', ', h('a', { href: ruleLink(target, 'versions', { v: `${version}@${at}` }) }, `version ${version}`)]];
  return /^(list|entry)\./.test(action) && h('a', { href: listLink(target, { q: value }) }, target);
}

function changeRow(change) {
  const { action, by, via, value, silence, detail, diff } = change;
  const [tone, words] = actions[action] ?? ['muted', action];
  return h('li', { 'data-id': [change.time, action, change.target, value].join(' '), class: tone },
    h('span.quiet', time(change.time)),
    h('.about',
      h('p', h('b', printable(by)), ` ${words} `, targetOf(change), value !== undefined && [': ', h('span.mono', shorten(printable(value), 200))], via && [' ', badge('muted', via)]),
      silence && [scopeOf(silence), silence.comment && h('p', printable(silence.comment))],
      detail && h('p.quiet.sentence', printable(detail)),
      diff && h('details', h('summary', 'What changed'), hunksView(diff))));
}
