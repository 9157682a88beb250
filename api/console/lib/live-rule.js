// A stored rule, kept up to date while one of its pages is open.
import { get, rulePath } from './client.js';
import { latest, watch } from './timing.js';

const interval = 2000;

export const loadRule = (id, signal) => get(rulePath(id, '/status'), { signal });

// ifThere turns the answer that there is no such thing into null.
export const ifThere = answer => answer.catch(error => {
  if (error.status !== 404) throw error;
  return null;
});

export class LiveRule {
  #changes = new EventTarget();
  #signal; #nextLoad;

  // rule is null while there is none with the id.
  constructor(id, rule, signal) {
    [this.id, this.rule, this.#signal, this.#nextLoad] = [id, rule, signal, latest(signal)];
    watch(interval, signal, () => this.refresh());
  }

  static async open(id, signal) { return new LiveRule(id, await loadRule(id, signal), signal); }

  async refresh() {
    try {
      this.rule = await ifThere(loadRule(this.id, this.#nextLoad()));
    } catch {
      return; // the bar above tells of an outage
    }
    this.#changes.dispatchEvent(new Event('load'));
  }

  onLoad(show) { this.#changes.addEventListener('load', () => show(this.rule), { signal: this.#signal }); }
}
