// Every text that a rule has had, what each changed, and rolling back to one.
import { call, get, rulePath } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { ago, printable } from '../lib/format.js';
import { LiveRule } from '../lib/live-rule.js';
import { go, ruleLink } from '../lib/route.js';
import { singly } from '../lib/timing.js';
import { ask, tellFailure } from '../parts/dialogs.js';
import { diffView } from '../parts/diff-view.js';
import { fateNotice, fateOf } from '../parts/findings.js';
import { icon } from '../parts/icons.js';
import { canEdit, ruleFrame } from '../parts/rule-frame.js';
import { saveRule } from '../parts/saving.js';
import { badge, card, notice, select } from '../parts/widgets.js';

export async function versionsPage({ id, query, signal }) {
  const load = async () => named((await get(rulePath(id, '/versions'), { signal })).versions);
  const live = await LiveRule.open(id, signal);
  let texts = await load(), { etag } = live.rule;
  const body = h('.stack');
  const back = singly(chosen => rollBack(live.rule, chosen).catch(error => tellFailure(error, chosen.text)));
  const show = () => patch(body, live.rule && history(live.rule, texts, query, back));
  live.onLoad(singly(async rule => {
    const fresh = rule && rule.etag !== etag && await load().catch(() => null); // the next load tries again
    if (fresh) [texts, etag] = [fresh, rule.etag];
    show();
  }));
  show();
  return [ruleFrame(live, 'versions'), body];
}

// An edit of only comments, layout or tests keeps the version, so a text's key has its time too.
const named = texts => texts.map(saved => {
  const same = texts.filter(({ version }) => version === saved.version);
  return { ...saved, key: `${saved.version}@${saved.time}`, name: `${saved.version}${same.length > 1 ? `, text ${same.length - same.indexOf(saved)}` : ''}` };
});

function history(rule, texts, query, back) {
  const asked = name => texts.find(({ key }) => key === query.get(name)) ?? texts.find(({ version }) => version === parseInt(query.get(name), 10));
  const chosen = asked('v') ?? texts[0];
  const others = texts.filter(saved => saved !== chosen);
  const base = asked('against') ?? texts[texts.indexOf(chosen) + 1] ?? chosen;
  const compare = against => go(ruleLink(rule.id, 'versions', { v: chosen.key, against }));
  const options = [[chosen.key, 'The whole text'], ...others.map(saved => [saved.key, `Changes from version ${saved.name}`])];
  const item = (saved, i) => h('a', { 'data-id': saved.key, href: ruleLink(rule.id, 'versions', { v: saved.key }), 'aria-current': saved === chosen && 'true' },
    h('b', `Version ${saved.name}`), i === 0 && badge('good', 'live'),
    h('span.quiet', h('time', { datetime: saved.time, title: saved.time }, ago(saved.time)), saved.by && ` by ${printable(saved.by)}`));
  return [
    h('.stack.tight', query.has('v') && !asked('v') && notice('warn', 'That version is no longer kept. This is the live one.'),
      rule.owner === 'file' && texts.length > 1 && notice('muted', 'This rule belongs to ', h('code', rule.file), '. To roll it back, put the earlier text in that file.')),
    h('.history',
      card('History', null, h('nav.versions', { 'aria-label': 'Versions' }, texts.map(item))),
      card(`Version ${chosen.name}`, [
        others.length > 0 && h('span', { 'data-id': texts[0].key }, select('Compare', options, base.key, compare)),
        canEdit(rule) && chosen.text !== rule.text && h('button', { id: 'roll-back', onclick: () => back(chosen) }, icon('undo'), 'Roll back to this'),
      ], h('.padded', diffView(base.text, chosen.text)))),
  ];
}

async function rollBack({ id, text: liveText, etag }, { name, text }) {
  const fate = fateOf(await call('PUT', rulePath(id), { query: { dryRun: true }, body: text }));
  const body = [h('p', 'Its text is saved again, which changes the live rule like this:'), diffView(liveText, text), fateNotice(fate)];
  if (!(await ask(`Roll ${id} back to version ${name}?`, body, [{ value: 'back', text: 'Roll back' }]))) return;
  if (await saveRule({ id, text, etag })) go(ruleLink(id, 'versions'));
}
