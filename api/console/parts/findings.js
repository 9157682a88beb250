// What a check of a draft found: its problems and warnings, what saving does to state, and its tests.
import { h } from '../lib/dom.js';
import { count, counted, printable } from '../lib/format.js';
import { icon } from './icons.js';
import { card, health, message, notice } from './widgets.js';

const shownFindings = 50;

export const failedTests = check => check.tests.filter(test => !test.passed);

// marksOf returns what the editor marks, the worst first.
export const marksOf = check => [
  ...check.problems.map(problem => ({ ...problem, tone: 'bad' })),
  ...failedTests(check).map(test => ({ line: test.line, tone: 'bad', message: 'this test fails' })),
  ...check.warnings.map(warning => ({ ...warning, tone: 'warn' })),
];

function verdict(check) {
  const [problems, failed, warnings] = [check.problems.length, failedTests(check).length, check.warnings.length];
  if (problems) return { tone: 'bad', text: counted(problems, 'error') };
  if (failed) return { tone: 'bad', text: counted(failed, 'test fails', 'tests fail') };
  return warnings ? { tone: 'warn', text: counted(warnings, 'warning') } : { tone: 'good', text: 'No problems' };
}

// fateOf says what saving does to the open attempts and windows.
export function fateOf({ state, reason }) {
  if (state === 'reset') return { tone: 'warn', title: 'State will be reset', text: `Saving drops the rule's open attempts, windows or values: ${printable(reason)}.` };
  if (state === 'kept') return { tone: 'good', title: 'State will be kept', text: 'Open attempts, windows or values go on under the new text.' };
  return { tone: 'info', title: 'A new rule', text: 'It starts with the next event after it is saved.' };
}

export const fateNotice = ({ tone, title, text }) => notice(tone, h('b', `${title}. `), text);

// listFates says what saving does to the lists in the text.
export const listFates = lists => (lists ?? []).filter(({ state }) => state !== 'unchanged').map(({ name, state, size }) => (state === 'new'
  ? { tone: 'info', title: 'A new list', text: `Saving creates ${name}, with ${counted(size, 'value')}. It then leaves this text, and is on the Lists page.` }
  : { tone: 'warn', title: 'A list will be replaced', text: `Saving replaces all values of ${name} by the ${count(size)} here, for every rule that reads it.` }));

const findingAt = goTo => (tone, place, ...body) => h('li', { class: tone }, icon(tone), h('div', body),
  place?.line > 0 && h('button.plain', { onclick: () => goTo(place.line, place.column) }, `Line ${place.line}`));

// placedFindings lists problems that each have a tone.
export const placedFindings = (all, goTo) => all.slice(0, shownFindings).map(problem => findingAt(goTo)(problem.tone, problem, message(problem.message)));

// findings takes what saving would do, and a function that puts the cursor at a line and column.
export function findings(check, fates, goTo) {
  const item = findingAt(goTo);
  const placed = (tone, all) => placedFindings(all.map(problem => ({ ...problem, tone })), goTo);
  const tests = check.tests.toSorted((a, b) => a.passed - b.passed).slice(0, shownFindings).map(test => {
    const details = [...(test.differences ?? []), ...(test.notes ?? [])];
    return item(test.passed ? 'good' : 'bad', test, h('span.quiet', test.passed ? 'Test passes: ' : 'Test fails: '), printable(test.name),
      details.length > 0 && h('pre.code', details.map(printable).join('\n')));
  });
  const untested = check.problems.length === 0 && tests.length === 0;
  return card('Checks', h('span', { role: 'status' }, health(verdict(check))), h('ul.findings',
    placed('bad', check.problems), placed('warn', check.warnings), fates.map(fate => item(fate.tone, null, h('b', `${fate.title}. `), fate.text)), tests,
    untested && item('info', null, 'No tests. Add ', h('code', 'tests:'), ' with some events and what to expect of them.')));
}
