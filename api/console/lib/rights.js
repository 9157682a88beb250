// What the token in use may do. The service decides; this only keeps the console from offering what it would refuse.
import { get } from './client.js';

export const caller = { name: '', can: [], rules: [] };

export async function loadCaller(signal) {
  Object.assign(caller, await get('v1/whoami', { signal }));
}

// A pattern has only letters, digits, _, - and *.
const fits = (pattern, name) => new RegExp(`^${pattern.replace(/\*+/g, '.*')}$`).test(name);

export const isNarrowed = () => caller.rules.length > 0;

// may tells whether the token has a right over the rule or list with a name, or without a name, over any.
export const may = (right, name) => caller.can.includes(right) && (name === undefined || !isNarrowed() || caller.rules.some(pattern => fits(pattern, name)));

// whyNot says what keeps the token from changing a rule or a list.
export const whyNot = () => `The token ${caller.name} ${may('edit') ? `may edit only ${caller.rules.join(', ')}` : 'lacks the right edit'}.`;
