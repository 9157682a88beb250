// Stores a rule's text without overwriting a change that its author has not seen.
import { call, get, rulePath } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { ask, toast } from './dialogs.js';
import { diffView } from './diff-view.js';

const states = { new: 'It is running.', kept: 'Its state was kept.', reset: 'Its state was reset.' };

// saveRule stores text over the rule with that ETag, or with none, as a new rule.
// It resolves to "saved", to "theirs" if the author gives the text up for another's, or to "" if they cancel.
export async function saveRule(id, text, etag) {
  try {
    const saved = await call('PUT', rulePath(id), { body: text, headers: etag ? { 'If-Match': etag } : { 'If-None-Match': '*' } });
    toast('good', `Saved ${id} as version ${saved.version}. ${saved.warming ? 'It takes effect after its warm-up.' : saved.paused ? 'It is paused.' : states[saved.state]}`);
    return 'saved';
  } catch (error) {
    if (!etag || ![404, 412].includes(error.status)) throw error;
  }
  const theirs = await get(rulePath(id, '/status')).catch(error => {
    if (error.status !== 404) throw error;
  });
  const answer = await (theirs ? askAboutChange(theirs, text) : askAboutDeletion(id));
  return answer === 'mine' ? saveRule(id, text, theirs?.etag) : answer;
}

const askAboutChange = (theirs, text) => ask(`${theirs.id} was changed while you worked`, [
  h('p', `Nothing was saved. The live rule is now version ${theirs.version}, and saving yours would change it like this:`), diffView(theirs.text, text),
], [{ value: 'theirs', text: 'Discard mine', style: '' }, { value: 'mine', text: 'Save mine over it', style: 'danger' }]);

const askAboutDeletion = id => ask(`${id} was deleted while you worked`, h('p', 'Nothing was saved.'), [{ value: 'mine', text: 'Create it again' }]);
