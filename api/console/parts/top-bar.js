// The bar above every page: the present section, the service's state, the theme, and who is signed in.
import { fill, h, patch } from '../lib/dom.js';
import { compact, printable } from '../lib/format.js';
import { sinkHealth } from '../lib/health.js';
import { onStatus, reporting, serviceTrouble, total } from '../lib/monitor.js';
import { caller, isNarrowed } from '../lib/rights.js';
import { browserStorage } from '../lib/storage.js';
import { ask } from './dialogs.js';
import { icon } from './icons.js';
import { badge, facts, health, notice } from './widgets.js';

const root = document.documentElement;
root.dataset.theme = browserStorage.get('theme') ?? 'system';

// Going back to the system's own theme follows the system again.
function switchTheme() {
  const [system, other] = matchMedia('(prefers-color-scheme: dark)').matches ? ['dark', 'light'] : ['light', 'dark'];
  root.dataset.theme = [system, 'system'].includes(root.dataset.theme) ? other : 'system';
  browserStorage.set('theme', root.dataset.theme);
}

export function markSection(section) {
  for (const tab of document.querySelectorAll('[data-section]')) tab.ariaCurrent = tab.dataset.section === section ? 'page' : null;
}

const tool = (name, label, onclick) => h('button.ghost', { title: label, 'aria-label': label, onclick }, icon(name));

function showRights() {
  const names = all => h('.toolbar', all.map(name => h('code', name)));
  ask(`Signed in as ${printable(caller.name)}`, [
    facts([['May', names(caller.can)], ['Edits and silences only', isNarrowed() && names(caller.rules)]]),
    h('p.quiet', 'The console offers only what this token may do. Its changes are in the audit trail under this name.'),
  ], []);
}

const who = () => h('button.ghost', { id: 'caller', title: 'What this token may do', onclick: showRights }, icon('person'), h('span.clip', printable(caller.name)));

export function showTools(signal, signOut) {
  const state = h('span');
  root.classList.remove('stale');
  const outage = fill(document.getElementById('outage'));
  fill(document.getElementById('tools'), state, signOut && who(), tool('theme', 'Switch between light and dark', switchTheme), signOut && tool('leave', 'Sign out', signOut));
  onStatus(signal, monitor => {
    const { status, error, overdue } = monitor;
    const stale = Boolean(error || overdue);
    root.classList.toggle('stale', stale);
    patch(state, health(serviceTrouble(monitor) ?? stateOf(status)));
    patch(outage, stale ? unanswered(error) : [unready(status), stalls(status.sources), undelivered(status)]);
  });
  showFiring(signal);
}

function showFiring(signal) {
  const place = fill(document.getElementById('firing'));
  onStatus(signal, ({ status }) => {
    const firing = total(reporting(status?.rules ?? []), 'firing');
    // The status of a service that is not ready may lack some alerts.
    if (status?.ready) patch(place, firing > 0 && [' ', badge('bad', compact(firing), 'Firing now')]);
  });
}

const failingSinks = status => (status.sinks ?? []).filter(sink => sinkHealth(sink).reason);

function stateOf(status) {
  if (failingSinks(status).length > 0) return { tone: 'bad', text: 'Not delivering' };
  return status.sources.some(source => source.stalled) ? { tone: 'warn', text: 'Stalled' } : { tone: 'good', text: 'Ready' };
}

// In an outage of NATS every sink is held up, which the notice of the outage says well enough.
function undelivered(status) {
  const [first, ...others] = failingSinks(status).filter(sink => sinkHealth(sink).text === 'Refused' || status.ready);
  return first && notice('bad', h('b', `The sink ${first.name} is not delivering. `), h('p.sentence', sinkHealth(first).reason),
    others.length > 0 && h('p', `Nor ${others.length > 1 ? 'are' : 'is'} ${others.map(sink => sink.name).join(', ')}. The Overview says why.`));
}

const unanswered = error => notice(error ? 'bad' : 'warn', h('b', 'cepd does not answer. '),
  error ? 'Check that it runs.' : 'It may hang, or be overloaded.', ' The figures here are old, and the console keeps trying.');

const unready = status => !status.ready
  && notice('warn', h('b', status.sources.length > 1 ? 'cepd is not matching all events: ' : 'cepd is not matching events: '), printable(status.error ?? ''));

function stalls(sources) {
  const where = [...Map.groupBy(sources.filter(source => source.stalled), source => source.name)].map(([name, units]) =>
    (units.length === sources.filter(source => source.name === name).length ? name : `${name} (partition ${units.map(unit => unit.partition).join(', ')})`));
  return where.length > 0 && notice('warn', h('b', `Time stands still on the source${where.length > 1 ? 's' : ''} ${where.join(', ')}, so absences cannot fire. `),
    'No good event has come for ', h('code', 'stallAfter'), ', and no deadline passes or window closes until one does. Check the producers.');
}
