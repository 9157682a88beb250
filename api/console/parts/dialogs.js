// Questions that need an answer, and news that needs none.
import { h } from '../lib/dom.js';
import { printable } from '../lib/format.js';
import { notice } from './widgets.js';

// ask resolves to the value of the chosen answer, or to "" if the dialog is dismissed.
export function ask(title, body, answers) {
  const dialog = h('dialog', { 'aria-label': title }, h('h2', title), h('.stack', body), h('footer',
    h('button', { onclick: () => dialog.close(), autofocus: true }, answers.length ? 'Cancel' : 'Close'),
    answers.map(({ value, text, style = 'primary' }) => h('button', { class: style, value, onclick: () => dialog.close(value) }, text))));
  return showDialog(dialog);
}

// showDialog resolves to the dialog's value once it has closed, which it also does when the page is left.
export function showDialog(dialog) {
  const dismiss = () => dialog.close();
  addEventListener('hashchange', dismiss);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => {
    removeEventListener('hashchange', dismiss);
    dialog.remove();
    resolve(dialog.returnValue);
  }));
}

export function toast(tone, text) {
  const shown = notice(tone, h('p.sentence', printable(text)));
  document.getElementById('toasts').append(shown);
  setTimeout(() => shown.remove(), tone === 'bad' ? 10_000 : 5000);
}

export function toastFailure(error) {
  if (error.name !== 'AbortError') toast('bad', error.message);
}

export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast('good', 'Copied.');
  } catch {
    await ask('Copy this', [h('p', 'The browser keeps this page from the clipboard.'), h('pre.code.whole', text)], []);
  }
}
