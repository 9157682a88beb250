// Requests to the API, with the token. Paths are relative, so the console also works under a proxy's prefix.
import { parse } from './json.js';
import { queryText } from './route.js';
import { tabStorage } from './storage.js';
import { sleep } from './timing.js';

// Failure is a refusal by the API, or with status 0, no answer from it.
export class Failure extends Error {
  constructor(status, detail, problems = []) {
    super(detail);
    const onlyRepeats = problems.length === 1 && problems[0].message === detail && !problems[0].line;
    Object.assign(this, { status, problems: onlyRepeats ? [] : problems });
  }
}

// access fires "refused" when the token is missing or wrong.
export const access = new EventTarget();
export const token = () => tabStorage.get('token');
export const setToken = value => tabStorage.set('token', value);

const unreachable = (error, signal) => (signal?.aborted ? error : new Failure(0, 'cepd does not answer. Check that it runs and can be reached.'));

export async function send(method, path, { query = {}, body, headers = {}, signal } = {}) {
  if (token()) headers = { ...headers, Authorization: `Bearer ${token()}` };
  const response = await fetch(path + queryText(query), { method, body, headers, signal, cache: 'no-store' })
    .catch(error => { throw unreachable(error, signal); });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401) access.dispatchEvent(new Event('refused'));
  throw new Failure(response.status, problem.detail ?? `The answer was ${response.status} ${response.statusText}.`, problem.problems);
}

export async function call(method, path, options = {}) {
  const response = await send(method, path, options);
  const text = await response.text().catch(error => { throw unreachable(error, options.signal); });
  return text ? parse(text) : null;
}

export const get = (path, options) => call('GET', path, options);
export const rulePath = (id, rest = '') => `v1/rules/${encodeURIComponent(id)}${rest}`;
export const listPath = (name, rest = '') => `v1/lists/${encodeURIComponent(name)}${rest}`;

// In an outage cepd does not answer, cannot reach NATS, or cannot be reached by a proxy.
export const isOutage = error => [0, 502, 503, 504].includes(error.status);

// outlast repeats work for as long as an outage makes it fail, and tells waiting of each such failure.
export async function outlast(signal, work, waiting) {
  for (let wait = 500; ; wait = Math.min(2 * wait, 3000)) {
    try {
      return await work();
    } catch (error) {
      if (signal.aborted || !isOutage(error)) throw error;
      waiting(error);
    }
    await sleep(wait, signal);
    signal.throwIfAborted();
  }
}

// lines yields the whole lines of a streamed reply, as many at a time as have come.
export async function* lines(response, signal) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const { value, done } = await reader.read().catch(error => { throw unreachable(error, signal); });
    if (done) return;
    const whole = (rest + value).split('\n');
    rest = whole.pop();
    yield whole;
  }
}
