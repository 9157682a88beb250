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
export const listLink = (name, query) => link(`lists/${encodeURIComponent(name)}`, query);

export function current() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { path, query: new URLSearchParams(query) };
}

function changed(changes) {
  const { path, query } = current();
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    if ([value].flat().some(Boolean)) for (const item of [value].flat()) query.append(name, item);
  }
  return `#/${path}${String(query) && `?${query}`}`;
}

// remember changes the present page's parameters without opening it again. Empty ones are dropped.
export const remember = (changes, state = history.state) => history.replaceState(state, '', changed(changes));

// advance is remember as a new entry of the browser's history, so that Back undoes it.
export const advance = (changes, state) => history.pushState(state, '', changed(changes));

// A page that can show a new address in place cancels the event "follow", and is then not opened again.
const addresses = new EventTarget();
export const followInPlace = (signal, follow) => addresses.addEventListener('follow', event => follow(current()) && event.preventDefault(), { signal });
export const followedInPlace = () => !addresses.dispatchEvent(new Event('follow', { cancelable: true }));

// go opens a link, and opens the present one afresh.
export function go(href) {
  if (href === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = href;
}
