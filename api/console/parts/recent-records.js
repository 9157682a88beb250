// A card with the last few records of some kind or rule.
import { get } from '../lib/client.js';
import { h, patch } from '../lib/dom.js';
import { link } from '../lib/route.js';
import { repeat } from '../lib/timing.js';
import { RecordList } from './record-list.js';
import { recordLink } from './record-view.js';
import { card, empty, failure, loading } from './widgets.js';

export function recentRecords(title, filter, advice, signal) {
  const list = new RecordList(record => ({ href: recordLink(record.id, filter) }), signal);
  list.element.classList.toggle('of-one-rule', Boolean(filter.rule));
  const note = h('div', loading());
  let shown = false;
  repeat(2000, signal, async () => {
    try {
      const { records } = await get('v1/records', { query: { ...filter, newest: true, limit: 7 }, signal });
      list.show(records.reverse());
      patch(note, records.length === 0 && empty('None is stored', advice));
      shown = true;
    } catch (error) {
      if (!shown) patch(note, h('.padded', failure(error))); // otherwise the bar above tells of an outage
    }
  });
  return card(title, h('a', { href: link('records', filter) }, 'See all'), list.element, note);
}
