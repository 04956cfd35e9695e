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

/** Sets the children unless they are the same already, which would lose the selection and the focus. */
export function update(parent, ...children) {
  const fresh = [...element('div', '', ...children).childNodes];
  const old = parent.childNodes;
  if (fresh.length !== old.length || fresh.some((node, i) => !node.isEqualNode(old[i]))) {
    parent.replaceChildren(...fresh);
  }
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
