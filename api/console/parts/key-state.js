// What a rule holds for one key, and the fields in which a key is typed.
import { h } from '../lib/dom.js';
import { counted, keyText, printable } from '../lib/format.js';
import { fields } from './record-view.js';
import { badge, notice, time } from './widgets.js';

const shownAttempts = 10;

export const keyInputs = (parts, values) => parts.map((part, i) =>
  h('input.grow.mono', { name: 'key', value: values[i], placeholder: printable(part), 'aria-label': `Key: ${part}`, required: true, spellcheck: 'false', autocomplete: 'off' }));

export const typedKey = form => new FormData(form).getAll('key');

// trimNotice says so if a key was found only without the spaces that it was typed with.
export const trimNotice = (typed, found) => typed.some((part, i) => part !== found[i])
  && notice('info', 'The key was typed with a space at an end, and nothing has it so. This is ', h('code', keyText(found)), '.');

// A feature has values for every key, which are 0 or empty for one that has had no event.
const isBlank = value => !value || value.length === 0;
export const holdsSomething = ({ values, ...rest }) => Boolean(keyState(rest)) || !Object.values(values ?? {}).every(isBlank);

// keyState returns null if the rule holds nothing.
export function keyState(state) {
  const attempts = (state.attempts ?? []).slice(0, shownAttempts);
  const item = (tone, ...text) => h('li', { class: tone }, h('header', text));
  const items = [
    state.firing && item('bad', h('b.toned', 'Firing'), 'until its alert resolves'),
    state.suppressedUntil && item('muted', h('b', 'Suppressed'), h('span', 'until ', time(state.suppressedUntil))),
    state.held > 0 && item('warn', `${counted(state.held, 'match is', 'matches are')} held while an older attempt may yet win`),
    state.window && item('info', h('b', 'Window'), h('span', 'open since ', time(state.window.since), '; next deadline ', time(state.window.next))),
    state.window?.holdsSince && item('warn', h('span', h('code', 'having'), ' has held since ', time(state.window.holdsSince))),
    state.values && h('li.info', h('header', h('b', 'Values')), fields(state.values)),
    attempts.map(attempt),
    state.open > attempts.length && item('muted', `and ${counted(state.open - attempts.length, 'more attempt')}`),
  ].flat().filter(Boolean);
  return items.length ? h('ol.timeline', items) : null;
}

const attempt = ({ start, events, waitingFor }) => h('li.info',
  h('header', h('span', 'Attempt begun at ', time(start)), Object.entries(events).map(([step, taken]) => badge('info', `${step} ×${taken.length}`))),
  waitingFor.map(({ step, until, unless }) => h('p.quiet', step ? ['waits for ', h('b', step)] : 'waits to become a match',
    until && [' until ', time(until)], unless?.length > 0 && `, unless ${unless.join(' or ')} comes first`)));
