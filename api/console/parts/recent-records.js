// A card with the last few records of some kind or rule.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { link } from '../lib/route.js';
import { repeat } from '../lib/timing.js';
import { recordLink, recordRow } from './record-view.js';
import { card, empty, failure, loading } from './widgets.js';

export function recentRecords(title, filter, advice, signal) {
  const body = h('div', loading());
  let shown = false;
  repeat(2000, signal, async () => {
    try {
      const { records, previous } = await get('v1/records', { query: { ...filter, newest: true, limit: 7 }, signal });
      const rows = records.reverse().map(record => recordRow(record, { href: recordLink({ record, after: previous }, filter) }));
      patch(body, rows.length ? h('ol.feed', { class: filter.rule && 'of-one-rule' }, rows) : empty('None yet', advice));
      shown = true;
    } catch (error) {
      if (!shown) patch(body, h('.padded', failure(error))); // otherwise the bar above tells of an outage
    }
  });
  return card(title, h('a', { href: link('records', filter) }, 'See all'), body);
}
