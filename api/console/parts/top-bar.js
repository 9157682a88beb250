// The bar above every page: the present section, the service's state, the theme and signing out.
import { fill, h, patch } from '../lib/dom.js';
import { printable } from '../lib/format.js';
import { onStatus } from '../lib/monitor.js';
import { browserStorage } from '../lib/storage.js';
import { icon } from './icons.js';
import { health, notice } from './widgets.js';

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

export function showTools(signal, signOut) {
  const state = h('span');
  const outage = fill(document.getElementById('outage'));
  fill(document.getElementById('tools'), state, tool('theme', 'Switch between light and dark', switchTheme), signOut && tool('leave', 'Sign out', signOut));
  onStatus(signal, ({ status, error }) => {
    if (error) {
      patch(state, health({ tone: 'bad', text: 'Offline' }));
      patch(outage, notice('bad', h('b', 'cepd does not answer. '), 'Check that it runs. The figures here are old, and the console keeps trying.'));
    } else {
      patch(state, health(status.ready ? { tone: 'good', text: 'Ready' } : { tone: 'warn', text: 'Not ready' }));
      patch(outage, !status.ready && notice('warn', h('b', status.sources.length > 1 ? 'cepd is not matching all events: ' : 'cepd is not matching events: '), printable(status.error ?? '')));
    }
  });
}
