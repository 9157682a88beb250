// The editor's pages, for a stored rule or a new one.
import { Failure } from '../lib/client.js';
import { h } from '../lib/dom.js';
import { drafts, draftsOf } from '../lib/drafts.js';
import { ifThere, LiveRule, loadRule } from '../lib/live-rule.js';
import { caller, isNarrowed, may, whyNot } from '../lib/rights.js';
import { go, link } from '../lib/route.js';
import { draftList } from '../parts/draft-list.js';
import { canEdit, ruleFrame } from '../parts/rule-frame.js';
import { isStoredAs } from '../parts/saving.js';
import { blank, templateChoices, templates } from '../parts/templates.js';
import { heading, notice } from '../parts/widgets.js';
import { Workbench } from '../parts/workbench.js';

export async function editPage({ id, signal }) {
  const rule = await ifThere(loadRule(id, signal));
  const readOnly = !canEdit(rule ?? { id });
  const left = readOnly ? [] : draftsOf(id);
  if (!rule && left.length === 0) throw new Failure(404, `There is no rule ${id}.`);
  const live = new LiveRule(id, rule, signal);
  live.onLoad(now => now && canEdit(now) === readOnly && go(location.hash)); // a file has taken it over, or let it go
  return [
    ruleFrame(live, 'edit'),
    readOnly && whyReadOnly(rule),
    new Workbench({ live, text: rule?.text ?? '', readOnly, draft: await resumable(left, rule) }, signal).elements,
  ];
}

// resumable returns the draft that the editor opens with. One that began from another text than the live one is only offered.
async function resumable(left, rule) {
  if (!rule) return left[0];
  for (const draft of left) {
    if (draft.etag === rule.etag || await isStoredAs(rule, [draft.text, ...draft.unanswered])) return { ...draft, etag: rule.etag, version: rule.version };
  }
  return null;
}

const whyReadOnly = rule => notice('muted', h('b', 'Read-only. '),
  rule.owner === 'file' ? ['This rule belongs to the file ', h('code', rule.file), '. Change it there, and cepd reloads it.'] : whyNot(),
  may('edit') && [' To try a change here, ', h('a', { href: link('new', { copy: rule.id }) }, 'copy it to a new rule'), '.']);

export async function newRulePage({ query, signal }) {
  const title = [h('a', { href: link('rules') }, 'Rules'), 'New rule'];
  if (!may('edit')) return [heading(title), notice('muted', whyNot())];
  const copied = query.get('copy');
  const draft = drafts().find(({ id, name }) => !id && name === query.get('draft'));
  const text = copied ? (await loadRule(copied, signal)).text.replace(new RegExp(`(\\bid"?: *["']?${copied})`), '$1-copy')
    : [blank, ...templates].find(template => template.name === query.get('template'))?.text;
  if (text === undefined && !draft) {
    const start = h('a.button', { id: 'blank', href: link('new', { template: blank.name }) }, 'Start blank');
    return [heading(title, 'Start from the shape that is nearest to yours.', start), draftList(), templateChoices()];
  }
  const about = `Give it an id${isNarrowed() ? ` that fits ${caller.rules.join(' or ')}` : ''}, and fit the conditions to your events.`;
  return [heading(title, about), new Workbench({ text: text ?? '', draft }, signal).elements];
}
