// The silences in force, each of which can be ended.
import { call } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { between, duration, keyText, printable, shorten } from '../lib/format.js';
import { isNarrowed, may } from '../lib/rights.js';
import { action, ask, toast } from './dialogs.js';
import { labels, time } from './widgets.js';

export const scopeOf = ({ rule, key, labels: all }) => h('.toolbar.scope',
  rule ? h('b', rule) : h('span.quiet', 'any rule'), keyText(key) ? h('span.mono', shorten(keyText(key), 200)) : h('span.quiet', 'any key'), labels(all));

// ended is called after a silence has been ended.
export const silenceList = (silences, ended) => h('ul.items.silences', silences.map(silence => h('li', { 'data-id': silence.id },
  h('.about', scopeOf(silence), silence.comment && h('p', printable(silence.comment)),
    h('p.quiet', `${duration(Math.max(Math.round(between(Date.now(), silence.end)), 0))} left, until `, time(silence.end), silence.by && `, by ${printable(silence.by)}`),
    h('p.when-left', 'This silence has ended.')),
  mayEnd(silence) && h('.actions', h('button.small', { onclick: () => end(silence, ended) }, 'End')))));

const mayEnd = ({ rule }) => (rule ? may('silence', rule) : may('silence') && !isNarrowed());

const end = action(async (silence, ended) => {
  const body = [scopeOf(silence), h('p', 'Alerts that it has held back, and that still fire, are sent at once.')];
  if (!(await ask('End this silence?', body, [{ value: 'end', text: 'End it' }]))) return;
  await call('DELETE', `v1/silences/${encodeURIComponent(silence.id)}`).catch(error => {
    if (error.status !== 404) throw error; // it has run out, or someone else has ended it
  });
  toast('good', 'The silence has ended.');
  ended();
});
