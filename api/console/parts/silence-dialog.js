// The form for a new silence, which says which of the firing alerts it would fit.
import { call, get } from '../lib/client.js';
import { fill, h, patch } from '../lib/dom.js';
import { clock, counted, keyText, printable, shorten } from '../lib/format.js';
import { isNarrowed, may } from '../lib/rights.js';
import { latest, sleep } from '../lib/timing.js';
import { keyOfText } from '../lib/typed-key.js';
import { showDialog, toast } from './dialogs.js';
import { ruleSelect } from './filters.js';
import { keyParts } from './record-view.js';
import { failure, field, input, notice, onSubmit } from './widgets.js';

const spans = ['30m', '2h', '8h', '1d', '7d'], usualSpan = '2h';
const typingPause = 250, mostAlerts = 1000, namedAlerts = 3;

// askForSilence starts from a rule and a key, which may both be missing. It resolves when the dialog has closed.
export async function askForSilence({ rule = '', key }) {
  const closed = new AbortController();
  await showDialog(new SilenceForm(rule, keyParts(key), closed.signal).dialog);
  closed.abort();
}

// labelsOf returns null unless the text is pairs of name=value with commas between them.
function labelsOf(text) {
  const found = text.split(/,(?=[^,=]+=)/).filter(pair => pair.trim()).map(pair => pair.match(/^\s*([^=\s]+)\s*=\s*(.*?)\s*$/));
  return found.every(Boolean) ? Object.fromEntries(found.map(([, name, value]) => [name, value])) : null;
}

class SilenceForm {
  #labels = input({ name: 'labels', class: 'mono', placeholder: 'Any labels' });
  #span = input({ name: 'for', class: 'span', value: usualSpan, required: true, 'aria-label': 'For how long' });
  #comment = input({ name: 'comment', placeholder: 'Why, and whom to ask', autocapitalize: 'sentences' });
  #choices = h('.choices');
  #preview = h('.stack.tight.preview', { role: 'status' });
  #problem = h('.stack', { role: 'alert' });
  #sending = false;
  #rule; #key; #givenKey; #signal; #nextPreview;

  constructor(rule, key, signal) {
    [this.#givenKey, this.#signal, this.#nextPreview] = [key, signal, latest(signal)];
    this.#rule = ruleSelect(may('silence', rule) ? rule : '', null, signal, isNarrowed() ? 'Choose a rule' : 'Any rule', id => may('silence', id));
    this.#key = input({ name: 'key', class: 'mono', value: keyText(key), placeholder: 'Any key' });
    (rule ? this.#comment : this.#rule).autofocus = true;
    this.dialog = h('dialog.silence', { 'aria-label': 'New silence' }, h('h2', 'New silence'), h('form', onSubmit(() => this.#submit()),
      h('.stack',
        h('p.quiet', 'Keeps what has this rule, key and labels from the sinks. Records are still made, and an alert that outlasts the silence is sent at its end.'),
        h('.columns', { oninput: () => this.#showPreview(typingPause) }, field('Rule', this.#rule), field('Key', this.#key), field('Labels', this.#labels, 'such as team=web, severity=low')),
        this.#preview,
        h('.field', { role: 'group', 'aria-label': 'For' }, h('b', 'For'), h('.toolbar', { oninput: () => this.#showChoices() }, this.#choices, this.#span)),
        field('Comment', this.#comment), this.#problem),
      h('footer', h('button', { type: 'button', onclick: () => this.dialog.close() }, 'Cancel'), h('button.primary', 'Silence'))));
    this.#showChoices();
    this.#showPreview(0);
  }

  #showChoices() {
    const choose = span => {
      this.#span.value = span;
      this.#showChoices();
    };
    patch(this.#choices, spans.map(span => h('button', { type: 'button', 'aria-pressed': String(span === this.#span.value.trim()), onclick: () => choose(span) }, span)));
  }

  // scope returns what the silence would fit, or a sentence that says what is missing.
  async #scope(signal) {
    const exists = key => get('v1/records', { query: { key, limit: 1 }, signal }).then(page => page.records.length > 0);
    const key = this.#key.value === keyText(this.#givenKey) ? this.#givenKey : await keyOfText(this.#key.value, exists);
    const [rule, labels] = [this.#rule.value, labelsOf(this.#labels.value)];
    if (!labels) return { missing: 'Write labels as name=value, with commas between them.' };
    if (!rule && isNarrowed()) return { missing: 'Choose a rule, since this token may silence only some.' };
    if (!rule && key.length + Object.keys(labels).length === 0) return { missing: 'Choose a rule, or give a key or a label.' };
    return { rule, key, labels };
  }

  async #showPreview(wait) {
    const signal = this.#nextPreview();
    await sleep(wait, signal);
    try {
      const { missing, rule, key, labels } = await this.#scope(signal);
      if (missing) return fill(this.#preview, notice('info', missing));
      const { alerts, next } = await get('v1/alerts', { query: { rule: rule || null, key, limit: mostAlerts }, signal });
      const fitted = alerts.filter(alert => Object.entries(labels).every(([name, value]) => alert.labels?.[name] === value));
      return fill(this.#preview, fits(fitted, Boolean(next)),
        key.includes('[redacted]') && notice('warn', 'This key is redacted, so the silence fits every alert that shows it, whatever its real key.'));
    } catch (error) {
      return signal.aborted || fill(this.#preview, notice('warn', `It is not known what this fits: ${printable(error.message)}`));
    }
  }

  async #submit() {
    if (this.#sending) return;
    this.#sending = true;
    try {
      const { missing, rule, key, labels } = await this.#scope(this.#signal);
      if (missing) {
        fill(this.#problem, notice('bad', missing));
        return;
      }
      const body = JSON.stringify({ rule: rule || undefined, key: key.length > 1 ? key : key[0], labels, for: this.#span.value.trim(), comment: this.#comment.value.trim() });
      const silence = await call('POST', 'v1/silences', { body, headers: { 'Content-Type': 'application/json' } });
      toast('good', `Silenced until ${clock(silence.end)}.`);
      this.dialog.close();
    } catch (error) {
      fill(this.#problem, failure(error)).scrollIntoView({ block: 'nearest' });
    } finally {
      this.#sending = false;
    }
  }
}

function fits(alerts, more) {
  if (alerts.length === 0) return notice('info', more ? `It fits none of the newest ${counted(mostAlerts, 'alert')}.` : 'It fits no alert that is firing now.');
  const names = alerts.slice(0, namedAlerts).map(({ rule, key }) => h('li', rule, ' ', h('span.mono', shorten(keyText(key), 80))));
  return notice(alerts.length > 1 ? 'warn' : 'info', `It fits ${more ? 'at least ' : ''}${counted(alerts.length, 'alert that is', 'alerts that are')} firing now:`,
    h('ul', names, alerts.length > namedAlerts && h('li', `and ${counted(alerts.length - namedAlerts, 'other')}`)));
}
