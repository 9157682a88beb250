// The form that makes a list of pasted values or a file, adds those to one, or replaces its own.
import { call, Failure, listPath } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, counted, printable } from '../lib/format.js';
import { parse, stringify } from '../lib/json.js';
import { caller, isNarrowed, may, whyNot } from '../lib/rights.js';
import { singly } from '../lib/timing.js';
import { showDialog, toast } from './dialogs.js';
import { failure, field, input, notice, onSubmit, select } from './widgets.js';

const spans = [['', 'For good'], ['1h', 'For an hour'], ['24h', 'For a day'], ['7d', 'For a week'], ['30d', 'For 30 days'], ['other', 'For…']];

// expirySelect's value is a duration, or null for none.
export function expirySelect() {
  const other = input({ name: 'for', class: 'span', hidden: true, placeholder: '90m', 'aria-label': 'Duration' });
  const usual = select('For how long', spans, '', chosen => Object.assign(other, { hidden: chosen !== 'other', required: chosen === 'other' }));
  return { element: h('span.toolbar.expiry', usual, other), value: () => (usual.value === 'other' ? other.value.trim() : usual.value || null) };
}

// valuesOf returns the JSON of a text, which is JSON already or has a value on each line, and how many values that is.
function valuesOf(text) {
  if (/^\s*[[{]/.test(text)) {
    let parsed;
    try {
      parsed = JSON.parse(text);
    } catch (error) {
      throw new Failure(400, `This begins like JSON, but is none: ${error.message}`);
    }
    const isDocument = !Array.isArray(parsed) && typeof parsed.values === 'object' && Object.keys(parsed).every(key => ['list', 'description', 'values'].includes(key));
    const values = isDocument ? parsed.values ?? [] : parsed;
    return { json: isDocument ? stringify(parse(text).values) : text, table: !Array.isArray(values), size: Array.isArray(values) ? new Set(values).size : Object.keys(values).length };
  }
  const lines = text.split(/\r\n?|\n/).map(line => line.trim()).filter(Boolean);
  const values = [...new Set(lines.map(line => (/^".*"$/.test(line) ? line.slice(1, -1).replaceAll('""', '"') : line)))]; // as a spreadsheet quotes a cell
  return { json: JSON.stringify(values), table: false, size: values.length, first: values.slice(0, 3) };
}

// textOf also reads the UTF-16 and the Windows-1252 that spreadsheets save.
async function textOf(file) {
  const data = new Uint8Array(await file.arrayBuffer());
  try {
    return new TextDecoder({ 255: 'utf-16le', 254: 'utf-16be' }[data[0]] ?? 'utf-8', { fatal: true }).decode(data);
  } catch {
    return new TextDecoder('windows-1252').decode(data);
  }
}

// askForImport takes a list, or null for a new one. It resolves to the list's name, or to "" if nothing was imported.
export const askForImport = list => showDialog(new ImportForm(list).dialog);

class ImportForm {
  #name = input({ name: 'name', class: 'mono', required: true, pattern: '[\\w\\-]{1,64}', title: '1 to 64 letters, digits, _ or -', autofocus: true });
  #pasted = h('textarea.mono', { name: 'values', rows: 6, spellcheck: 'false', autocapitalize: 'off', oninput: () => this.#read() });
  #file = h('input', { type: 'file', 'aria-label': 'File', onchange: () => this.#read() });
  #span = expirySelect();
  #preview = h('.stack.tight', { role: 'status' });
  #problem = h('.stack', { role: 'alert' });
  #submit = h('button.primary');
  #values = Promise.resolve(valuesOf(''));
  #list; #mode;

  constructor(list) {
    const title = list ? `Import into ${list.name}` : 'New list';
    const modes = [['add', 'Add them to the list'], list?.owner === 'api' && ['replace', 'Replace the list’s own values']].filter(Boolean);
    [this.#list, this.#mode] = [list, select('What to do with them', modes, 'add', () => this.#show())];
    const format = list?.table ? 'a JSON object' : `one on each line, or a JSON array${list ? '' : '; a JSON object makes a lookup table'}`;
    this.dialog = h('dialog.import', { 'aria-label': title }, h('h2', title), h('form', onSubmit(singly(() => this.#send())),
      h('.stack', !list && field('Name', this.#name, isNarrowed() && `that fits ${caller.rules.join(' or ')}`),
        field('Values', this.#pasted, format), field('Or a file', this.#file), list && h('.toolbar', this.#mode, this.#span.element), this.#preview, this.#problem),
      h('footer', h('button', { type: 'button', onclick: () => this.dialog.close() }, 'Cancel'), this.#submit)));
    this.#show();
  }

  get #adds() { return Boolean(this.#list) && this.#mode.value === 'add'; }

  #read() {
    const [file] = this.#file.files;
    this.#pasted.disabled = Boolean(file);
    this.#values = (file ? textOf(file) : Promise.resolve(this.#pasted.value)).then(valuesOf);
    patch(this.#problem);
    patch(this.#preview, file && h('p.quiet', `Reading ${bytes(file.size)}…`));
    this.#show();
  }

  async #show() {
    const replaces = this.#list && !this.#adds;
    this.#span.element.hidden = !this.#adds;
    Object.assign(this.#submit, { className: replaces ? 'danger' : 'primary', textContent: replaces ? 'Replace' : this.#list ? 'Add' : 'Create', ariaBusy: null });
    const reading = this.#values;
    const { size, table, first, error } = await reading.catch(reason => ({ error: reason }));
    if (reading !== this.#values) return;
    patch(this.#preview, error && notice('warn', printable(error.message)),
      size > 0 && h('p.quiet', counted(size, table ? 'key' : 'value'), first && [size > first.length ? ', beginning with ' : ': ', first.map(value => h('code.label', printable(value.slice(0, 40))))]),
      replaces && !error && notice('warn', `The list’s ${count(this.#list.size)} own values go for good, and these ${count(size)} take their place. What was added or hidden stays so.`));
  }

  async #send() {
    const name = this.#list?.name ?? this.#name.value;
    Object.assign(this.#submit, { textContent: 'Saving…', ariaBusy: 'true' });
    try {
      if (!may('edit', name)) throw new Failure(403, whyNot());
      toast('good', await this.#store(name, await this.#values));
      this.dialog.close(name);
    } catch (error) {
      const taken = this.#list ? `${name} was changed meanwhile, so nothing was replaced. Close this, and look at it again.` : `There is a list ${name} already. Choose another name.`;
      patch(this.#problem, failure(error.status === 412 ? new Failure(412, taken) : error)).scrollIntoView({ block: 'nearest' });
      this.#show();
    }
  }

  async #store(name, { json, table, size }) {
    if (this.#list && size > 0 && table !== this.#list.table) throw new Failure(400, table ? `${name} is a plain list, and takes no JSON object.` : `${name} is a lookup table, and takes a JSON object.`);
    if (this.#adds && size === 0) throw new Failure(400, 'Paste some values, or choose a file.');
    if (this.#adds) {
      const { added } = await call('POST', listPath(name, '/entries'), { query: { for: this.#span.value() }, body: json });
      return `Added ${counted(added, 'value')} to ${name}.`;
    }
    const body = size === 0 && this.#list?.table ? '{}' : json;
    const saved = await call('PUT', listPath(name), { body, headers: this.#list ? { 'If-Match': this.#list.etag } : { 'If-None-Match': '*' } });
    return `Saved ${name}, with ${counted(saved.size, 'value')}.`;
  }
}
