// Starts the console, and opens the page that the address names.
import { access, get, outlast, setToken, token } from './lib/client.js';
import { fill, h } from './lib/dom.js';
import { forgetService, watchService } from './lib/monitor.js';
import { caller, loadCaller, may } from './lib/rights.js';
import { current, followedInPlace, link } from './lib/route.js';
import { latest, watch } from './lib/timing.js';
import { alertsPage } from './pages/alerts.js';
import { auditPage } from './pages/audit.js';
import { editPage, newRulePage } from './pages/edit.js';
import { explainPage } from './pages/explain.js';
import { listPage } from './pages/list.js';
import { listsPage } from './pages/lists.js';
import { overviewPage } from './pages/overview.js';
import { recordsPage } from './pages/records.js';
import { rulePage } from './pages/rule.js';
import { rulesPage } from './pages/rules.js';
import { signInPage } from './pages/sign-in.js';
import { sqlPage } from './pages/sql.js';
import { versionsPage } from './pages/versions.js';
import { hideTooltip } from './parts/charts.js';
import { markSection, showTools } from './parts/top-bar.js';
import { empty, failure, loading, outage } from './parts/widgets.js';

// A page is a function of {id, query, signal} that returns its elements. The signal aborts when the page is left.
const routes = [
  [/^$/, 'overview', 'Overview', overviewPage],
  [/^alerts$/, 'alerts', 'Alerts', alertsPage],
  [/^rules$/, 'rules', 'Rules', rulesPage],
  [/^new$/, 'rules', 'New rule', newRulePage],
  [/^rules\/([\w-]+)$/, 'rules', 'Rule', rulePage],
  [/^rules\/([\w-]+)\/edit$/, 'rules', 'Edit', editPage],
  [/^rules\/([\w-]+)\/explain$/, 'rules', 'Explain', explainPage],
  [/^rules\/([\w-]+)\/versions$/, 'rules', 'Versions', versionsPage],
  [/^lists$/, 'lists', 'Lists', listsPage],
  [/^lists\/([\w-]+)$/, 'lists', 'List', listPage],
  [/^audit$/, 'audit', 'Audit trail', auditPage],
  [/^records$/, 'records', 'Records', recordsPage],
  [/^sql$/, 'sql', 'SQL', sqlPage],
  [/^/, '', 'Not found', () => missing('There is no such page', 'The link may have been cut short.')],
];

const main = document.getElementById('page');
const forever = new AbortController().signal;
const [nextPage, nextSession] = [latest(forever), latest(forever)];
const rightsInterval = 30_000;
let signedIn = false;

const missing = (title, advice, section = 'rules') => h('.card', empty(title, advice, h('a.button', { href: link(section) }, `See all ${section}`)));
const unreadable = () => h('.card', empty(`The token ${caller.name} may not read`, 'Every page of the console needs the right read. Sign out, and enter another token.'));

async function open() {
  if (!signedIn || followedInPlace()) return;
  const signal = nextPage();
  const { path, query } = current();
  const [pattern, section, title, page] = routes.find(([candidate]) => candidate.test(path));
  const id = path.match(pattern)[1];
  document.title = [id, title, 'cepd'].filter(Boolean).join(' · ');
  markSection(section);
  hideTooltip();
  const slow = setTimeout(() => signal.aborted || fill(main, loading()), 300); // until then the old page stays, so that tabs do not flicker
  main.inert = true;
  let content;
  try {
    content = await outlast(signal, () => (may('read') ? page({ id, query, signal }) : unreadable()), error => {
      clearTimeout(slow);
      main.inert = false;
      fill(main, outage(error));
    });
  } catch (error) {
    content = id && error.status === 404 ? missing(`There is no ${section === 'lists' ? 'list' : 'rule'} ${id}`, 'It may have been deleted.', section) : failure(error, open);
  }
  clearTimeout(slow);
  if (signal.aborted) return;
  main.inert = false;
  fill(main, content).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function begin() {
  signedIn = true;
  const signal = nextSession();
  if (may('read')) watchService(signal);
  showTools(signal, token() && (() => askForToken(false)));
  watch(rightsInterval, signal, () => followRights(signal));
  open();
}

// A reload of the service can change what a token may do.
async function followRights(signal) {
  const before = JSON.stringify(caller);
  await loadCaller(signal).catch(() => {}); // the bar tells of an outage
  if (!signal.aborted && JSON.stringify(caller) !== before) begin();
}

function askForToken(refused) {
  [signedIn, main.inert] = [false, false];
  setToken(null);
  forgetService();
  nextPage();
  showTools(nextSession());
  document.title = 'Sign in · cepd';
  fill(main, signInPage(refused, begin)).querySelector('#token').focus();
}

async function start() {
  showTools(nextSession());
  try {
    const patiently = work => outlast(forever, work, error => fill(main, outage(error)));
    const { needsToken } = await patiently(() => get('console/access.json'));
    if (!needsToken) setToken(null);
    if (needsToken && !token()) askForToken(false);
    else await patiently(loadCaller).then(begin);
  } catch (error) {
    if (error.status === 401) askForToken(true);
    else fill(main, failure(error, start));
  }
}

history.scrollRestoration = 'manual'; // each page sets its own position
access.addEventListener('refused', () => signedIn && askForToken(true));
addEventListener('hashchange', open);
addEventListener('keydown', event => {
  const search = main.querySelector('input[type=search]');
  if (event.key !== '/' || !search || event.target.matches('input, textarea, select')) return;
  event.preventDefault();
  search.focus();
});
document.getElementById('skip').onclick = () => main.focus();
start();
