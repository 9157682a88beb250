// The controls that narrow a list to one rule, or to one key.
import { fill, h } from '../lib/dom.js';
import { onStatus } from '../lib/monitor.js';
import { select } from './widgets.js';

// ruleSelect offers the rules that run and fit, and the chosen one even if it is gone.
export function ruleSelect(chosen, choose, signal, any = 'All rules', fits = () => true) {
  const element = select('Rule', [], chosen, choose);
  let known;
  const offer = ids => {
    if (known === ids.join()) return;
    const present = known === undefined ? chosen : element.value;
    known = ids.join();
    fill(element, [...new Set(['', present, ...ids].sort())].map(id => h('option', { value: id, selected: id === present }, id || any)));
  };
  offer([]);
  onStatus(signal, ({ status }) => status && offer(status.rules.map(({ id }) => id).filter(fits)));
  return element;
}

export const keyBox = (key, change) => h('input.key-box.mono', {
  value: key.join(', '), placeholder: 'Exact key', 'aria-label': 'Exact key', title: 'The whole key, with a comma between its parts',
  spellcheck: 'false', autocomplete: 'off', autocapitalize: 'off', oninput: event => change(event.target.value),
});
