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

const idOf = node => node.dataset?.id;

// patch is fill for figures that keep changing: elements stay in place, and so do focus, selection and scrolling.
// An element with a data-id is matched by that, wherever it moves. The others are matched in order.
export function patch(parent, ...children) {
  const present = [...parent.childNodes];
  const named = new Map(present.filter(idOf).map(node => [idOf(node), node]));
  const others = present.filter(node => !idOf(node)).reverse();
  return arrange(parent, nodes(children).map(fresh => update(idOf(fresh) ? named.get(idOf(fresh)) : others.pop(), fresh)));
}

// arrange makes the nodes a parent's children, without moving the one that has the focus, which would lose it.
// If that one has a data-id and is not wanted, it gets the class "left", and stays for as long as it has the focus.
export function arrange(parent, wanted) {
  const present = [...parent.childNodes];
  const focused = parent.contains(document.activeElement) && present.find(node => node.contains(document.activeElement));
  const staying = new Set(wanted);
  if (focused && idOf(focused) && !staying.has(focused)) {
    const follower = present.slice(present.indexOf(focused)).find(node => staying.has(node));
    wanted = wanted.toSpliced(follower ? wanted.indexOf(follower) : wanted.length, 0, focused);
    staying.add(focused);
    focused.classList.add('left');
  }
  for (const node of present) if (!staying.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || node === focused) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  return parent;
}

// update returns the node to keep. A link with the focus never becomes another link, which Enter would then open.
function update(old, fresh) {
  if (old?.nodeName !== fresh.nodeName) return fresh;
  if (old === document.activeElement && old.href !== fresh.href && old.textContent !== fresh.textContent) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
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
  return patch(old, [...fresh.childNodes]);
}
