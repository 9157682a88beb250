// What is firing now, and the silences in force.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { between, count, counted, duration, keyText, printable, shorten } from '../lib/format.js';
import { onStatus, reporting } from '../lib/monitor.js';
import { pairs, searchFor } from '../lib/record-words.js';
import { may } from '../lib/rights.js';
import { link, remember, ruleLink } from '../lib/route.js';
import { latest, repeat, sleep } from '../lib/timing.js';
import { keyOfText } from '../lib/typed-key.js';
import { ranking } from '../parts/charts.js';
import { keyBox, ruleSelect } from '../parts/filters.js';
import { icon } from '../parts/icons.js';
import { explainLink, historyLink, keyParts } from '../parts/record-view.js';
import { askForSilence } from '../parts/silence-dialog.js';
import { silenceList } from '../parts/silence-list.js';
import { badge, card, empty, heading, labels, loading, notice, searchBox, time } from '../parts/widgets.js';

const interval = 2000, typingPause = 250, longest = 300, rankedRules = 12;

// A text is searched for here and not by the server, so each step then loads more alerts.
const step = 100, searchStep = 1000;

export const alertsPage = ({ query, signal }) => new AlertBoard(query, signal).elements;

class AlertBoard {
  #about = h('span');
  #alerts = h('section.card.firing', { 'aria-label': 'Firing' }, loading());
  #silences = h('.stack', { id: 'silences', tabindex: -1 });
  #byRule = h('.stack');
  #steps = 1;
  // page and inForce are the last answers, and errors says why either may be old.
  #page = null; #inForce = null; #errors = {};
  #filter; #nextWatch;

  constructor(query, signal) {
    const filter = { rule: query.get('rule') ?? '', key: query.getAll('key'), q: query.get('q') ?? '' };
    [this.#filter, this.#nextWatch] = [filter, latest(signal)];
    this.elements = [
      heading('Alerts', this.#about, may('silence') && h('button', { id: 'new-silence', onclick: () => this.#silence(this.#filter) }, icon('silence'), 'New silence')),
      h('.toolbar', searchBox('Search alerts', filter.q, q => this.#narrow({ q }, typingPause)),
        keyBox(filter.key, typed => this.#narrowToKey(typed)), ruleSelect(filter.rule, rule => this.#narrow({ rule }), signal)),
      h('.board', this.#alerts, h('.stack', this.#silences, this.#byRule)),
    ];
    onStatus(signal, ({ status }) => patch(this.#byRule, byRule(reporting(status?.rules ?? []))));
    this.#watch();
  }

  #narrow(changes, wait = 0) {
    [this.#filter, this.#steps, this.#page] = [{ ...this.#filter, ...changes }, 1, null];
    remember(this.#filter);
    this.#watch(wait);
  }

  async #narrowToKey(text) {
    const signal = this.#nextWatch();
    this.#filter = { ...this.#filter, key: keyParts(text) };
    await sleep(typingPause, signal);
    const exists = key => get('v1/alerts', { query: { key, limit: 1 }, signal }).then(page => page.alerts.length > 0, () => false);
    const key = await keyOfText(text, exists);
    if (!signal.aborted) this.#narrow({ key });
  }

  async #silence(scope) {
    await askForSilence(scope);
    this.#watch();
  }

  async #watch(wait = 0) {
    const signal = this.#nextWatch();
    await sleep(wait, signal);
    repeat(interval, signal, async () => {
      const [alerts, silences] = await Promise.allSettled([this.#load(signal), get('v1/silences', { signal })]);
      if (signal.aborted) return;
      [this.#page, this.#inForce] = [alerts.value ?? this.#page, silences.value?.silences ?? this.#inForce];
      this.#errors = { alerts: alerts.reason, silences: silences.reason };
      this.#show();
    });
  }

  async #load(signal) {
    const { rule, key, q } = this.#filter;
    const all = { alerts: [], next: null };
    for (let i = 0; i < this.#steps && all.next !== ''; i++) {
      const page = await get('v1/alerts', { query: { rule: rule || null, key, after: all.next, limit: q ? searchStep : step }, signal });
      Object.assign(all, page, { alerts: [...all.alerts, ...page.alerts] });
    }
    return all;
  }

  #show() {
    const { alerts, silences } = this.#errors;
    const { rule } = this.#filter;
    const toSilences = () => this.#silences.focus();
    patch(this.#about, this.#page && !alerts && `${count(this.#page.total)} firing${rule && ` in ${printable(rule)}`}`,
      this.#inForce?.length > 0 && !silences && [this.#page && !alerts && ', ', h('button.plain.link', { onclick: toSilences }, `${counted(this.#inForce.length, 'silence')} in force`)]);
    patch(this.#alerts, h('div', alerts && unknown('what is firing', alerts, this.#page)), this.#page && this.#listing());
    const ended = () => {
      toSilences();
      this.#watch();
    };
    patch(this.#silences, card('Silences', null, h('div', silences && unknown('which are in force', silences, this.#inForce?.length)), silenceList(this.#inForce ?? [], ended),
      !silences && this.#inForce.length === 0 && h('p.padded.quiet', 'None is in force. A silence keeps the alerts that it fits from the sinks for a while.')));
  }

  #listing() {
    const { alerts, next } = this.#page;
    const { q, key, rule } = this.#filter;
    const found = alerts.filter(searchFor(q, alert => (alert.silenced ? 'silenced' : '')));
    const shown = found.slice(0, this.#steps * step);
    const more = () => {
      this.#steps++;
      this.#watch();
    };
    return [
      h('ul.items.alerts', shown.map(alert => alertRow(alert, this.#inForce ?? [], () => this.#silence(alert)))),
      found.length === 0 && !this.#errors.alerts && (q || key.length > 0 ? empty('No alert fits', 'Try other words, or another key.') : nothingFires(rule)),
      (next || found.length > shown.length) && h('footer.toolbar',
        q && next ? `Searched the newest ${counted(alerts.length, 'alert')}.` : `These are the newest ${count(shown.length)}.`, h('button.small.push', { onclick: more }, 'Show more')),
    ];
  }
}

const unknown = (what, error, hasOld) => h('.padded', notice('bad', h('p', h('b', `It is not known ${what}. `), hasOld ? 'This list is old, and is renewed' : 'This loads', ' as soon as it can be.'),
  h('p.sentence', printable(error.message))));

const nothingFires = rule => empty(rule ? `Nothing is firing in ${printable(rule)}` : 'Nothing is firing',
  ['An alert fires from its match until it resolves, in a rule with ', h('code', 'resolve'), ' or ', h('code', 'for'), '. The matches of other rules are single records.'],
  h('a.button', { href: link('records', { kind: 'match', rule: rule || null }) }, 'See the latest matches'));

function alertRow(alert, silences, silence) {
  const { rule, key, since, match, message, description, data } = alert;
  const name = shorten(keyText(key), longest);
  const until = silences.filter(({ id }) => alert.silences?.includes(id)).map(({ end }) => end).sort().at(-1);
  const action = text => ({ 'aria-label': `${text}: ${rule} ${name}` });
  return h('li', { 'data-id': match, class: alert.silenced || alert.shadow ? 'muted' : 'bad' },
    h('.about',
      h('p.title', h('a', { href: historyLink(alert, match) }, message ? shorten(printable(message), longest) : name || rule),
        alert.silenced && badge('muted', ['silenced', until && [' until ', time(until)]]), alert.shadow && badge('violet', 'shadow')),
      h('.toolbar', h('a', { href: ruleLink(rule) }, rule), message && name && h('span.mono', name), labels(alert.labels)),
      (description || data) && h('p.quiet', printable(description ?? ''), data && h('span.mono', shorten(pairs(data).join(', '), longest))),
      h('p.when-left', 'This alert is no longer listed.')),
    h('p.since', h('b', age(since)), h('span.quiet', 'since ', time(since))),
    h('.actions',
      h('a.button.small', { ...action('Explain'), href: explainLink({ id: match, rule, key, time: since }) }, 'Explain'),
      h('a.button.small', { ...action('History'), href: historyLink(alert) }, 'History'),
      !alert.shadow && may('silence', rule) && h('button.small', { ...action('Silence'), onclick: silence }, icon('silence'), 'Silence')));
}

const age = since => duration(Math.max(Math.round(between(since, Date.now())), 0));

function byRule(rules) {
  const firing = rules.filter(rule => rule.firing > 0).sort((a, b) => b.firing - a.firing);
  const rows = firing.slice(0, rankedRules).map(({ id, firing: value }) => ({ id, value, name: h('a', { href: link('alerts', { rule: id }) }, id) }));
  return rows.length > 0 && card('Firing by rule', firing.length > rankedRules && h('a', { href: link('rules', { show: 'firing' }) }, `All ${count(firing.length)}`),
    h('.padded', ranking(rows, 'bad')));
}
