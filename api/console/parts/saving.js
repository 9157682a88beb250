// Stores a rule's text without overwriting a change that its author has not seen.
import { call, Failure, isOutage, rulePath } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { ifThere, loadRule } from '../lib/live-rule.js';
import { ask, toast } from './dialogs.js';
import { diffView } from './diff-view.js';

const states = { new: 'It is running.', kept: 'Its state was kept.', reset: 'Its state was reset.' };
const patienceMs = 60_000;

// isStoredAs tells whether one of some texts is what a rule has now. The service knows best, since it stores a text without its lists.
export async function isStoredAs(rule, texts) {
  for (const text of texts) {
    const outcome = text === rule.text ? { changed: false }
      : await call('PUT', rulePath(rule.id), { query: { dryRun: true }, body: text, headers: { 'If-Match': rule.etag } }).catch(error => {
        if (isOutage(error)) throw error;
      });
    if (outcome?.changed === false) return true;
  }
  return false;
}

// saveRule stores text over the rule with that ETag, or with none, as a new rule. unanswered has the texts of earlier tries that
// may have been stored, and gains this one unless the service answers.
// It resolves to "saved", to "theirs" if the author gives the text up for another's, or to "" if they cancel.
export async function saveRule({ id, text, etag, unanswered = [] }) {
  try {
    const headers = etag ? { 'If-Match': etag } : { 'If-None-Match': '*' };
    tell(await call('PUT', rulePath(id), { body: text, headers, signal: AbortSignal.timeout(patienceMs) }));
    return 'saved';
  } catch (error) {
    if (isOutage(error) || error.name === 'TimeoutError') {
      if (!unanswered.includes(text)) unanswered.push(text);
      throw new Failure(0, `It is not known whether ${id} was saved, and it is safe to try again. ${error.status > 0 ? `The answer was: ${error.message}` : 'cepd did not answer.'}`);
    }
    if (![404, 412].includes(error.status)) throw error;
  }
  const theirs = await ifThere(loadRule(id));
  let answer = 'mine';
  if (!theirs) answer = await askAboutDeletion(id);
  else if (!(await isStoredAs(theirs, [text, ...unanswered]))) answer = await askAboutChange(theirs, text, etag);
  return answer === 'mine' ? saveRule({ id, text, etag: theirs?.etag, unanswered }) : answer;
}

function tell({ id, version, warming, paused, pending, state, changed, lists }) {
  const names = (lists ?? []).map(list => list.name);
  const saved = `Saved ${id} as version ${version}${names.length > 0 ? `, with the list${names.length > 1 ? 's' : ''} ${names.join(', ')}` : ''}.`;
  if (warming) toast('good', `${saved} It takes effect after its warm-up.`);
  else if (pending) toast('warn', `${saved} That is not in force yet: ${pending}.`);
  else toast('good', changed ? `${saved} ${paused ? 'It is paused.' : states[state]}` : saved);
}

const askAboutChange = (theirs, text, existed) => ask(`${theirs.id} was ${existed ? 'changed' : 'created'} while you worked`, [
  h('p', `Nothing was saved. The live rule is now version ${theirs.version}, and saving yours would change it like this:`), diffView(theirs.text, text),
], [{ value: 'theirs', text: 'Discard mine', style: '' }, { value: 'mine', text: 'Save mine over it', style: 'danger' }]);

const askAboutDeletion = id => ask(`${id} was deleted while you worked`, h('p', 'Nothing was saved.'), [{ value: 'mine', text: 'Create it again' }]);
