// A rule's versions, what each changed, and rolling back to one.
import { call, get, rulePath } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { ago } from '../lib/format.js';
import { go, ruleLink } from '../lib/route.js';
import { ask, toastFailure } from '../parts/dialogs.js';
import { diffView } from '../parts/diff-view.js';
import { fateOf } from '../parts/findings.js';
import { icon } from '../parts/icons.js';
import { loadRule, ruleFrame } from '../parts/rule-frame.js';
import { saveRule } from '../parts/saving.js';
import { badge, card, notice, select } from '../parts/widgets.js';

export async function versionsPage({ id, query, signal }) {
  const [rule, { versions }] = await Promise.all([loadRule(id, signal), get(rulePath(id, '/versions'), { signal })]);
  const named = name => versions.find(v => String(v.version) === query.get(name));
  const chosen = named('v') ?? versions[0];
  const others = versions.filter(v => v !== chosen);
  const base = named('against') ?? others.find(v => v.version < chosen.version) ?? chosen;
  const compare = against => go(ruleLink(id, 'versions', { v: chosen.version, against }));
  const options = [[String(chosen.version), 'The whole text'], ...others.map(v => [String(v.version), `Changes from version ${v.version}`])];
  const canRollBack = rule.owner === 'api' && chosen !== versions[0];
  return [
    ruleFrame(rule, 'versions', signal),
    query.has('v') && !named('v') && notice('warn', 'That version is no longer kept. This is the live one.'),
    rule.owner === 'file' && versions.length > 1 && notice('muted', 'This rule belongs to ', h('code', rule.file), '. To roll it back, put the earlier text in that file.'),
    h('.history',
      card('History', null, h('nav.versions', { 'aria-label': 'Versions' }, versions.map((v, i) =>
        h('a', { href: ruleLink(id, 'versions', { v: v.version }), 'aria-current': v === chosen && 'true' },
          h('b', `Version ${v.version}`), i === 0 && badge('good', 'live'), h('time.push.quiet', { datetime: v.time, title: v.time }, ago(v.time)))))),
      card(`Version ${chosen.version}`, [
        others.length > 0 && select('Compare', options, String(base.version), compare),
        canRollBack && h('button', { id: 'roll-back', onclick: () => rollBack(rule, chosen).catch(toastFailure) }, icon('undo'), 'Roll back to this'),
      ], h('.padded', diffView(base.text, chosen.text)))),
  ];
}

async function rollBack(rule, { version, text }) {
  const fate = fateOf(await call('PUT', rulePath(rule.id), { query: { dryRun: true }, body: text }));
  const body = [h('p', 'Its text is saved as a new version, which changes the live rule like this:'), diffView(rule.text, text), notice(fate.tone, h('b', `${fate.title}. `), fate.text)];
  if (!(await ask(`Roll ${rule.id} back to version ${version}?`, body, [{ value: 'back', text: 'Roll back' }]))) return;
  if (await saveRule(rule.id, text, rule.etag)) go(ruleLink(rule.id, 'versions'));
}
