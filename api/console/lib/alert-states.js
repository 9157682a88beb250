// Whether the alerts of matches still fire, which their records cannot say.
import { get } from './client.js';

const mostAlerts = 1000;

export const hasState = record => Boolean(record.firing) && !record.shadow;

// alertStates returns a function that gives firing or ended for the id of a match that was stored before the call.
// A match that is not in a whole answer has ended. Where that is not known, the function gives an empty text.
export async function alertStates(signal) {
  const page = await get('v1/alerts', { query: { limit: mostAlerts }, signal }).catch(() => null);
  const firing = new Set(page?.alerts.map(alert => alert.match));
  return id => (firing.has(id) ? 'firing' : page?.next === '' ? 'ended' : '');
}
