// Asks for the API's token.
import { setToken } from '../lib/client.js';
import { fill, h } from '../lib/dom.js';
import { loadCaller } from '../lib/rights.js';
import { failure, notice, onSubmit } from '../parts/widgets.js';

const refusal = () => notice('bad', 'cepd did not accept that token. Check it, and enter it again.');

export function signInPage(refused, signedIn) {
  const input = h('input', { id: 'token', type: 'password', required: true, autocomplete: 'current-password', pattern: '[ -~]+', title: 'Printable ASCII' });
  const problem = h('.stack', { role: 'alert' }, refused && refusal());

  async function submit() {
    setToken(input.value.trim());
    try {
      await loadCaller();
      signedIn();
    } catch (error) {
      setToken(null);
      fill(problem, error.status === 401 ? refusal() : failure(error));
      input.select();
    }
  }

  return h('form.card.sign-in.stack', onSubmit(submit),
    h('div', h('h1', 'Sign in'), h('p.quiet', 'Enter a token of this service, from ', h('code', 'http.tokens'), ' or ', h('code', 'http.token'), '. It is kept until this tab is closed.')),
    h('input', { hidden: true, autocomplete: 'username', value: 'cepd' }), // password managers file the token under a name
    h('.stack.tight', h('label', { for: 'token' }, h('b', 'Token')), input), problem, h('button.primary', 'Sign in'));
}
