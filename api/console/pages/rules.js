// All rules and their health, a page at a time.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { count, figure, printable } from '../lib/format.js';
import { healthOf, troubles } from '../lib/health.js';
import { countedSince, monitor, onPoll } from '../lib/monitor.js';
import { may } from '../lib/rights.js';
import { link, remember, ruleLink } from '../lib/route.js';
import { sparkline } from '../parts/charts.js';
import { draftList } from '../parts/draft-list.js';
import { icon } from '../parts/icons.js';
import { roleBadges } from '../parts/rule-frame.js';
import { badge, empty, heading, health, searchBox, table } from '../parts/widgets.js';

const pageSize = 50;

// The alerts of a rule with report: false are listed nowhere.
const isFiring = rule => !rule.unreported && rule.health?.firing > 0;

const subsets = {
  '': ['All', () => true],
  attention: ['Need attention', rule => troubles(rule, rule.health).length > 0],
  firing: ['Firing', isFiring],
  paused: ['Paused', rule => (rule.health ?? rule).paused],
};

const signature = rules => rules.map(rule => `${rule.id} ${rule.version}`).sort().join();

export async function rulesPage({ query, signal }) {
  const load = async () => (await get('v1/rules', { signal })).rules;
  let rules = await load();
  const view = { q: query.get('q') ?? '', show: query.get('show') ?? '', sort: query.get('sort') ?? '', page: Number(query.get('page')) || 0 };
  if (!Object.hasOwn(subsets, view.show)) view.show = '';
  const [about, choices, list] = [h('span'), h('.choices'), h('.card')];

  function change(changes) {
    remember(Object.assign(view, { page: 0 }, changes));
    show();
  }

  function show() {
    const words = view.q.toLowerCase().split(/\s+/);
    const found = rules.filter(rule => words.every(word => searchText(rule).includes(word)));
    patch(about, `Events, matches and timeouts are counted ${countedSince()}`);
    patch(choices, Object.entries(subsets).map(([name, [text, has]]) =>
      h('button', { 'aria-pressed': String(name === view.show), onclick: () => change({ show: name }) }, text, h('b', count(found.filter(has).length)))));
    patch(list, rules.length ? listing(found.filter(subsets[view.show][1]), view, change)
      : empty('No rules yet', 'Write one here, or start cepd with --rules and a folder of rule files.', newRule()));
  }

  // The texts are large, so they are fetched again only when the rules have changed.
  let known = signature(rules.filter(rule => rule.health));
  onPoll(signal, async ({ status }) => {
    if (!status) return;
    const running = signature(status.rules);
    const fresh = running !== known && await load().catch(() => null); // the next poll tries again
    if (fresh) [rules, known] = [fresh, running];
    const figures = new Map(status.rules.map(rule => [rule.id, rule]));
    for (const rule of rules) rule.health = figures.get(rule.id);
    show();
  });
  show();
  return [heading('Rules', about, newRule()), draftList(), h('.toolbar', searchBox('Search ids, descriptions and labels', view.q, q => change({ q })), choices), list];
}

const newRule = () => may('edit') && h('a.button.primary', { href: link('new') }, icon('plus'), 'New rule');
const searchText = rule => [rule.id, rule.description, ...Object.entries(rule.labels ?? {}).map(pair => pair.join('='))].join(' ').toLowerCase();

function listing(rules, view, change) {
  if (rules.length === 0) return empty('No rule fits', 'Try other words, or choose All.');
  const value = (rule, field) => Number(rule.health?.[field]) || 0;
  if (view.sort) rules.sort((a, b) => value(b, view.sort) - value(a, view.sort));
  const lastPage = Math.ceil(rules.length / pageSize) - 1;
  const page = Math.max(Math.min(Math.trunc(view.page), lastPage), 0);
  const shown = rules.slice(page * pageSize, (page + 1) * pageSize);
  const sorter = (text, field) => ({
    title: h('button.plain', { onclick: () => change({ sort: field }) }, text), sorted: view.sort === field && (field ? 'descending' : 'ascending'),
  });
  const number = (text, field, style = 'wide') => ({
    ...sorter(text, field), class: `number ${style}`, cell: rule => h('span', { class: !value(rule, field) && 'quiet' }, figure(value(rule, field))),
  });
  const turn = (text, to) => h('button.small', { disabled: to < 0 || to > lastPage, onclick: () => change({ page: to }) }, text);
  return [
    table([
      { ...sorter('Rule', ''), class: 'fills', cell: name },
      { title: 'Health', cell: rule => health(healthOf(rule, rule.health)) },
      { title: 'Event rate', class: 'wide', cell: rule => sparkline(monitor.ruleRates.get(rule.id) ?? [], 'info') },
      number('Events', 'events'), number('Attempts', 'attempts'), number('Matches', 'matches', ''), number('Timeouts', 'timeouts'),
      { title: 'Version', class: 'number wide quiet', cell: rule => `v${rule.version}` },
    ], shown, rule => rule.id),
    lastPage > 0 && h('footer.toolbar', `${count(page * pageSize + 1)} to ${count(page * pageSize + shown.length)} of ${count(rules.length)}`,
      h('span.push'), turn('Previous', page - 1), turn('Next', page + 1)),
  ];
}

const name = rule => [
  h('.toolbar', h('a', { href: ruleLink(rule.id) }, rule.id),
    isFiring(rule) && h('a', { href: link('alerts', { rule: rule.id }) }, badge('bad', `${figure(rule.health.firing)} firing`)),
    roleBadges(rule), rule.owner === 'file' && badge('muted', 'file', rule.file)),
  rule.description && h('span.clip.quiet', printable(rule.description)),
];
