// Questions that need an answer, and news that needs none.
import { h } from '../lib/dom.js';
import { printable } from '../lib/format.js';
import { singly } from '../lib/timing.js';
import { failure, notice } from './widgets.js';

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
  // The second half of a double click must not answer the question that the first has opened.
  let pressed = false;
  dialog.addEventListener('click', event => {
    pressed ||= event.detail < 2;
    if (pressed) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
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

// action returns a handler for a button. It runs work once at a time, and says why that fails.
export const action = work => singly((...args) => work(...args).catch(tellFailure));

// tellFailure shows a refusal that has reasons in a dialog, which gives time to read them. text is what their lines refer to.
export function tellFailure(error, text) {
  if (error.problems?.length > 0) return ask('Nothing was changed', failure(error, null, text), []);
  return error.name === 'AbortError' || toast('bad', error.message);
}

export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast('good', 'Copied.');
  } catch {
    await ask('Copy this', [h('p', 'The browser keeps this page from the clipboard.'), h('pre.code.whole', text)], []);
  }
}
