// Why a rule fired for a key, or did not.
import { get, outlast, rulePath } from '../lib/client.js';
import { fill, h } from '../lib/dom.js';
import { keyText } from '../lib/format.js';
import { go, ruleLink } from '../lib/route.js';
import { askTrimmed } from '../lib/typed-key.js';
import { explain, explanationView, tally } from '../parts/explanation-view.js';
import { keyInputs, trimNotice, typedKey } from '../parts/key-state.js';
import { loadRule, ruleFrame } from '../parts/rule-frame.js';
import { card, empty, failure, loading, notice, onSubmit, outage, sinceSelect, time } from '../parts/widgets.js';

export async function explainPage({ id, query, signal }) {
  const [rule, shape] = await Promise.all([loadRule(id, signal), get(rulePath(id, '/steps'), { signal })]);
  const question = { rule: id, key: query.getAll('key'), since: query.get('since') ?? '24h', until: query.get('until'), signal };
  const since = sinceSelect(question.since);
  const result = h('.stack');
  const submit = ({ target }) => go(ruleLink(id, 'explain', { key: typedKey(target), since: since.value }));

  if (question.key.length > 0 || shape.key.length === 0) {
    fill(result, h('.card', loading('Replaying the history…')));
    outlast(signal, () => answer(rule, question, Number(query.get('version'))), error => fill(result, outage(error)))
      .catch(error => failure(error, () => go(location.hash))).then(content => fill(result, content));
  } else {
    fill(result, h('.card', empty('Why did it fire, and why not?', "Enter a key. cepd replays its stored events through this rule, and says what each one did.")));
  }
  return [ruleFrame(rule, 'explain', signal), h('form.toolbar.question', onSubmit(submit), keyInputs(shape.key, question.key), since, h('button.primary', 'Explain')), result];
}

// A record of an earlier version is explained by that version's text.
async function answer(rule, question, version) {
  const earlier = version > 0 && version !== rule.version;
  const versions = earlier ? (await get(rulePath(rule.id, '/versions'), { signal: question.signal })).versions : [];
  const text = versions.find(v => v.version === version)?.text;
  const { key, answer: explanation } = await askTrimmed(question.key, parts => explain({ ...question, key: parts, text }), ({ events }) => events > 0);
  const { since, until } = question;
  const other = (words, query) => h('a', { href: ruleLink(rule.id, 'explain', { key, since, ...query }) }, words);
  return [
    trimNotice(question.key, key),
    earlier && (text ? notice('info', `This is version ${version}, which made the record. `, other(`Explain under version ${rule.version}`, { until }))
      : notice('warn', `Version ${version}, which made the record, is no longer kept. This is version ${rule.version}.`)),
    card(keyText(key) ? ['What happened to ', h('span.mono', keyText(key))] : 'What happened',
      [tally(explanation), until && [h('span', 'up to ', time(until)), other('Show what came after', { version: text && version })]],
      h('.padded', explanationView(explanation, until))),
  ];
}
