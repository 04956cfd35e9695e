// Builds elements. A string only ever becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

/** Returns an element. A child that is false, null or undefined is left out. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== false && child != null));
  return made;
}

export function button(label, action) {
  const made = element('button', '', label);
  made.type = 'button';
  made.addEventListener('click', action);
  return made;
}

export function svg(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function link(href, ...children) {
  const made = element('a', '', ...children);
  made.href = href;
  return made;
}

const openingTag = (node) => JSON.stringify([node.nodeName, ...[...node.attributes].map(({ name, value }) => [name, value])]);

const differOnlyWithin = (a, b) =>
  a instanceof Element && b instanceof Element && a.nodeName !== 'BUTTON' && openingTag(a) === openingTag(b);

function patch(parent, fresh) {
  const old = [...parent.childNodes];
  for (const spare of old.slice(fresh.length)) spare.remove();
  fresh.forEach((node, i) => {
    if (!old[i]) parent.append(node);
    else if (differOnlyWithin(old[i], node)) patch(old[i], [...node.childNodes]);
    else if (!old[i].isEqualNode(node)) old[i].replaceWith(node);
  });
}

/**
 * Sets the children. Nodes that are the same already stay, and with them the selection and the focus.
 * So a button that does something else must also have other text or attributes.
 */
export function update(parent, ...children) {
  patch(parent, [...element('div', '', ...children).childNodes]);
}

/** Returns a function that asks for paint to be called soon, at most ten times a second and for a quarter of the time. */
export function throttled(paint) {
  let asked = false;
  let due = 0;
  return () => {
    if (asked) return;
    asked = true;
    setTimeout(() => {
      asked = false;
      const began = performance.now();
      paint();
      const ended = performance.now();
      due = ended + Math.max(100, 3 * (ended - began));
    }, due - performance.now());
  };
}
