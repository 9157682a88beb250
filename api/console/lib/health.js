// Judges a rule, a source or a sink by its figures.
import { clock, count, counted, duration, printable } from './format.js';
import { countedSince } from './monitor.js';

const pending = { tone: 'warn', text: 'Change pending', mendable: false, reason: 'A change of this rule is stored, but its source is busy and has not taken it yet.' };

function warming({ warming: { read, total, progress, error }, version, paused }) {
  const meanwhile = version > 0 && !paused ? `Version ${version} runs until then.` : 'It reports nothing until then.';
  if (error) return { tone: 'bad', text: 'Warm-up failing', mendable: false, reason: `Its warm-up failed, and is being tried again: ${printable(error)}. ${meanwhile}` };
  return {
    tone: 'warn', text: `Warming ${Math.floor(100 * progress)}%`, mendable: false, progress,
    reason: `Its change takes effect when the history has been read: ${count(read)} of about ${counted(total, 'event')} so far. ${meanwhile}`,
  };
}

function uncovered({ feature }, { coveredSince, reportsFrom }) {
  const silent = feature ? 'reads as nil' : 'reports nothing';
  return {
    tone: 'warn', text: 'Not covered yet', mendable: false,
    reason: reportsFrom ? `It has seen events only since ${clock(coveredSince)}, which is less than its warmup. It ${silent} until ${clock(reportsFrom)}.`
      : `It has seen no event yet, and ${silent} until its warmup has passed after the first.`,
  };
}

// troubles returns what needs a person's attention, the worst first. figures is missing for a rule that does not run.
export function troubles(rule, figures) {
  if (rule.problems?.length) return [{ tone: 'bad', text: 'Not running', reason: `It does not load: ${printable(rule.problems[0].message)}` }];
  if (figures?.warming && (figures.paused || !figures.version)) return [warming(figures)];
  if (figures?.changePending && !figures.warming && figures.figuresAgeSeconds > 0) return [pending];
  if (!figures || figures.paused) return [];
  return [
    figures.warming && warming(figures),
    figures.figuresAgeSeconds >= 3 && {
      tone: 'warn', text: 'Source busy', mendable: false, reason: `Its source is busy, so these figures are ${duration(figures.figuresAgeSeconds)} old.`,
    },
    figures.errors > 0 && {
      tone: 'bad', text: 'Errors', event: figures.lastErrorEvent,
      reason: `An expression of version ${figures.version} has failed ${counted(figures.errors, 'time')}. `
        + `The last failure${figures.lastErrorTime ? `, at ${clock(figures.lastErrorTime)}` : ''}: ${printable(figures.lastError ?? '')}.`,
    },
    figures.mixedTypes > 0 && {
      tone: 'warn', text: 'Mixed types',
      reason: `Version ${figures.version} has met mixed types ${counted(figures.mixedTypes, 'time')}: ${printable((figures.mixedTypesAdvice ?? []).join('. Also, '))}.`,
    },
    ...(figures.ambiguousFields ?? []).map(name => printable(name)).map(name => ({
      tone: 'warn', text: 'Ambiguous field', reason: `An event has had both ${name} and event.${name}. The rule reads the first; for the second, write event.event.${name}.`,
    })),
    figures.uncovered && uncovered(rule, figures),
    figures.silentInputs?.length > 0 && {
      tone: 'warn', text: 'Silent input', mendable: false,
      reason: `It gets nothing from ${figures.silentInputs.join(', ')}: a paused rule feeds no rule, and a shadow rule feeds only shadow rules.`,
    },
    figures.unwatchedKeys > 0 && {
      tone: 'warn', text: 'Not watching', mendable: false,
      reason: `${counted(figures.unwatchedKeys, 'expected key')} cannot be missed yet: time stands still in a source or partition until its first event.`,
    },
    figures.dropped > 0 && {
      tone: 'warn', text: 'Overflow',
      reason: rule.feature ? `A limit has dropped the values of ${counted(figures.dropped, 'key')}. Shorten the feature's span, or give it an every.`
        : `A limit has dropped ${counted(figures.dropped, 'attempt')}. Shorten the rule's time limit, or narrow its first step.`,
    },
    figures.events > 0 && figures.unseenFields?.length > 0 && {
      tone: 'warn', text: 'Unseen field', reason: `No event ${countedSince(figures.source)} has had ${printable(figures.unseenFields.join(', '))}. Check the spelling.`,
    },
  ].filter(Boolean);
}

export function healthOf(rule, figures) {
  const [worst] = troubles(rule, figures);
  if (worst) return worst;
  if ((figures ?? rule).paused) return { tone: 'muted', text: 'Paused' };
  if (!figures) return { tone: 'muted', text: 'No figures', reason: 'Its source is not running it yet.' };
  if (figures.events > 0) return { tone: 'good', text: 'Healthy' };
  const unseen = figures.unseenFields?.length ? ` None has had ${printable(figures.unseenFields.join(', '))}.` : '';
  return { tone: 'muted', text: 'No events', reason: `No event has passed its filter ${countedSince(figures.source)}.${unseen}` };
}

// sourceHealth and sinkHealth have a reason where something is wrong.
export function sourceHealth(source) {
  if (source.error) return { tone: 'bad', text: 'Held up', reason: printable(source.error) };
  return source.stalled ? { tone: 'warn', text: 'Stalled', reason: 'Time stands still until a good event comes.' } : { tone: 'good', text: 'Reading' };
}

export function sinkHealth(sink) {
  const refused = sink.delivered === 0 ? sink.refused : sink.refusedInRow;
  if (refused > 0) {
    const records = refused === 1 ? 'record was' : `${count(refused)} records were`;
    return { tone: 'bad', text: 'Refused', reason: `The last ${records} refused, and will not be sent again: ${printable(sink.lastError ?? '')}` };
  }
  if (sink.error) return { tone: 'bad', text: 'Held up', reason: printable(sink.error) };
  return sink.delivered > 0 ? { tone: 'good', text: 'Delivering' } : { tone: 'muted', text: 'Nothing sent yet' };
}
