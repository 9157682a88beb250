// Line icons on a 16 by 16 grid.
import { svg } from '../lib/dom.js';

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5';
const paths = {
  good: `${ring}M5.3 8.2l1.9 1.9l3.5-4`,
  bad: `${ring}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  warn: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1',
  info: `${ring}M8 7.5v3.5M8 5v.1`,
  theme: 'M13.75 9.5a6 6 0 1 1-7.25-7.25a5.4 5.4 0 0 0 7.25 7.25z',
  pause: 'M5.5 3v10M10.5 3v10',
  play: 'M4.5 2.75v10.5l8.5-5.25z',
  plus: 'M8 3v10M3 8h10',
  close: 'M4 4l8 8M12 4l-8 8',
  search: 'M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 0 0 0-9.5M10.5 10.5l3.5 3.5',
  lock: 'M3.5 7h9v6.5h-9zM5.5 7v-2a2.5 2.5 0 0 1 5 0v2',
  person: 'M8 2.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 0 0 0-5.5M2.75 13.75a5.25 4 0 0 1 10.5 0',
  leave: 'M6.5 2.5h-3.5v11h3.5M7 8h7M11.5 5.5l2.5 2.5l-2.5 2.5',
  undo: 'M5.5 3l-3 3l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7h-3',
  silence: 'M5.6 2.9a3.75 3.75 0 0 1 6.15 2.85v2.9M11 11.25h-8.25l1.5-2.25v-3.25M6.5 13.5h3M2 2l12 12',
  copy: 'M5.5 5.5h8v8h-8zM10.5 3v-.5h-8v8h.5',
};

export const icon = name => svg('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: paths[name] }));
