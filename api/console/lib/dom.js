// Builds and updates elements. Text only ever becomes text nodes, so no event or rule can become markup.

const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave'];

// h makes an element from "tag.class.class", optional attributes, and children.
export const h = (name, ...rest) => build(tag => document.createElement(tag), name, rest);
export const svg = (name, ...rest) => build(tag => document.createElementNS('http://www.w3.org/2000/svg', tag), name, rest);

function build(create, name, rest) {
  const [tag, ...classes] = name.split('.');
  const element = create(tag || 'div');
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (key === 'class') classes.push(value);
    else if (key === 'style') Object.entries(value).forEach(([property, v]) => element.style.setProperty(property, v));
    else if (handlers.includes(key)) element[key] = value;
    else element.setAttribute(key, value === true ? '' : value);
  }
  if (classes.length) element.setAttribute('class', classes.join(' '));
  for (const child of nodes(rest)) element.append(child);
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter(child => child != null && child !== false && child !== '')
    .map(child => (child instanceof Node ? child : document.createTextNode(String(child))));
}

export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
  return parent;
}

// patch is fill for figures that keep changing: elements stay in place, and so do focus, selection and scrolling.
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (i < present.length ? update(present[i], node) : parent.append(node)));
  present.slice(wanted.length).forEach(node => node.remove());
  return parent;
}

function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== 'open' && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === 'style') old.style.cssText = value; // the Content-Security-Policy forbids setting the attribute
    else old.setAttribute(name, value);
  }
  for (const name of handlers) if (old[name] !== fresh[name]) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
}
