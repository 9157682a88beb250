// Has the service check a draft, and adds what only the console knows.
import { call } from '../lib/client.js';
import { ifThere, loadRule } from '../lib/live-rule.js';
import { may, whyNot } from '../lib/rights.js';
import { isStoredAs } from './saving.js';

// checkDraft takes the id of the rule that is being edited, if any. A text with another id is checked as a new rule.
export async function checkDraft({ id, text, unanswered }, signal) {
  const ask = rule => call('POST', 'v1/check', { query: { rule }, body: text, signal }).catch(refusedCheck);
  let check = await ask(id);
  if (check.problems[0]?.message.startsWith('no rule here has the id')) check = await ask(null);
  const [rule, second] = check.rules;
  const report = (key, message) => check.problems.push({ line: text.split('\n').findIndex(line => new RegExp(`^\\W*${key}\\W`).test(line)) + 1, message });
  if (second) check.problems.push({ line: 0, message: 'the console saves one rule at a time; send a file of several with cepd apply' });
  else if (rule && rule.id !== id && rule.state !== 'new' && !(await isOwn(rule.id, unanswered))) report('id', `there is a rule ${rule.id} already; choose another id`);
  if (rule && !may('edit', rule.id)) report('id', `${whyNot()} Choose an id that fits`);
  for (const { name } of check.lists ?? []) if (!may('edit', name)) report('list', `${whyNot()} Choose a name for ${name} that fits`);
  return check;
}

// The service refuses to check a rule that the token may not edit, which the author mends in the text.
function refusedCheck(error) {
  if (error.status !== 403) throw error;
  return { problems: error.problems.length > 0 ? error.problems : [{ line: 0, message: error.message }], warnings: [], rules: [], tests: [] };
}

async function isOwn(id, unanswered) {
  const rule = unanswered.length > 0 && await ifThere(loadRule(id));
  return rule && isStoredAs(rule, unanswered);
}
