// Why a rule fired for a key, or did not.
import { get, outlast, rulePath } from '../lib/client.js';
import { fill, h } from '../lib/dom.js';
import { keyText } from '../lib/format.js';
import { LiveRule } from '../lib/live-rule.js';
import { go, ruleLink } from '../lib/route.js';
import { askTrimmed } from '../lib/typed-key.js';
import { explain, explanationView, tally } from '../parts/explanation-view.js';
import { keyInputs, trimNotice, typedKey } from '../parts/key-state.js';
import { ruleFrame } from '../parts/rule-frame.js';
import { card, empty, failure, loading, notice, onSubmit, outage, sinceSelect, time } from '../parts/widgets.js';

export async function explainPage({ id, query, signal }) {
  const [live, shape] = await Promise.all([LiveRule.open(id, signal), get(rulePath(id, '/steps'), { signal })]);
  const { rule } = live;
  const question = {
    rule: id, key: query.getAll('key'), since: query.get('since') ?? '24h', until: query.get('until'), record: query.get('record'), whatIf: query.get('whatIf'), signal,
  };
  const since = sinceSelect(question.since);
  const result = h('.stack');
  const submit = ({ target }) => go(ruleLink(id, 'explain', { key: typedKey(target), since: since.value }));

  if (question.key.length > 0 || shape.key.length === 0) {
    fill(result, h('.card', loading('Replaying the history…')));
    outlast(signal, () => answer(rule, question), error => fill(result, outage(error)))
      .catch(error => failure(error, () => go(location.hash))).then(content => fill(result, content));
  } else {
    fill(result, h('.card', empty('Why did it fire, and why not?', "Enter a key. cepd replays its stored events through this rule, and says what each one did.")));
  }
  return [ruleFrame(live, 'explain'), h('form.toolbar.question', onSubmit(submit), keyInputs(shape.key, question.key), since, h('button.primary', 'Explain')), result];
}

async function answer(rule, question) {
  const { key, answer: explanation } = await askTrimmed(question.key, parts => explain({ ...question, key: parts }), ({ events }) => events > 0);
  const { since, until, whatIf } = question;
  const other = (words, query) => h('a', { href: ruleLink(rule.id, 'explain', { key, since, ...query }) }, words);
  const title = whatIf ? 'What would have happened' : 'What happened';
  return [
    trimNotice(question.key, key),
    card(keyText(key) ? [`${title} to `, h('span.mono', keyText(key))] : title,
      [tally(explanation), until && [h('span', 'up to ', time(until)), other('Show what came after', { whatIf })],
        whatIf ? other('Show what happened', { until }) : other(`What if version ${rule.version} had always run?`, { until, whatIf: true })],
      h('.padded', explanationView(explanation, { ...question, key }))),
  ];
}
