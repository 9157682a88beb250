// The address after "#" holds all that a page shows, so any view can be shared as a link.

export function queryText(query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value].flat()) if (item != null) parameters.append(name, item);
  }
  return String(parameters) && `?${parameters}`;
}

export const link = (path, query = {}) => `#/${path}${queryText(query)}`;
export const ruleLink = (id, tab = '', query = {}) => link(`rules/${encodeURIComponent(id)}${tab && `/${tab}`}`, query);

export function current() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { path, query: new URLSearchParams(query) };
}

// remember changes the present page's parameters without opening it again. Empty ones are dropped.
export function remember(changes) {
  const { path, query } = current();
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const item of [value].flat()) if (item) query.append(name, item);
  }
  history.replaceState(null, '', `#/${path}${String(query) && `?${query}`}`);
}

// go opens a link, and opens the present one afresh.
export function go(href) {
  if (href === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = href;
}
