// Takes JSON apart without reading its values. JSON.parse would round integers above 2^53,
// reorder members named like numbers and drop repeated ones. So a value stays the text that
// the server wrote, here called raw, until it is shown or compared.

/** Returns where the string that opens at start ends. */
function endOfString(text, start) {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0;
    while (text[at - 1 - slashes] === '\\') slashes++;
    if (slashes % 2 === 0) return at + 1;
  }
  throw new SyntaxError('a JSON string does not end');
}

/** Returns the raw items of an array, or the raw names and values of an object in turn. */
export function parts(raw) {
  const found = [];
  for (let at = 1, start = 1, depth = 0; at < raw.length; at++) {
    const c = raw[at];
    if (c === '"') at = endOfString(raw, at) - 1;
    else if (c === '{' || c === '[') depth++;
    else if (depth > 0) depth -= c === '}' || c === ']' ? 1 : 0;
    else if (c === ',' || c === ':' || c === '}' || c === ']') {
      if (at > start) found.push(raw.slice(start, at).trim());
      if (c === '}' || c === ']') return found;
      start = at + 1;
    }
  }
  throw new SyntaxError('a JSON value does not end');
}

/** Returns an object's raw values in order: for a row, one for each column. */
export const cells = (raw) => parts(raw).filter((_, i) => i % 2 === 1);

/** Returns a string's text, and any other value as it is spelled. */
export function unquote(raw) {
  if (raw[0] !== '"') return raw;
  return raw.includes('\\') ? JSON.parse(raw) : raw.slice(1, -1);
}

/** Returns a Map of an object's raw values by name. */
export function members(raw) {
  const all = parts(raw);
  const found = new Map();
  for (let i = 0; i < all.length; i += 2) found.set(unquote(all[i]), all[i + 1]);
  return found;
}

/** Spreads a long value over lines. Past a few levels it stays as it is, which bounds the work. */
export function indented(raw, margin = '') {
  if (raw.length <= 60 || margin.length >= 16 || (raw[0] !== '{' && raw[0] !== '[')) return raw;
  const inner = `${margin}  `;
  const all = parts(raw);
  const lines = [];
  for (let i = 0; i < all.length; i++) {
    const name = raw[0] === '{' ? `${all[i++]}: ` : '';
    lines.push(inner + name + indented(all[i], inner));
  }
  return `${raw[0]}\n${lines.join(',\n')}\n${margin}${raw.at(-1)}`;
}
