// The address after "#" says what is shown, so that it can be reloaded, linked and gone back to.
// It never holds SQL: a link must not be able to run a statement.

import { nullKey } from './keys.js';

/** Returns {page, name, key}. name and key are null if they are not given. */
export function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const page = ['sql', 'subscribers', 'timers', 'relation'].find((name) => fields.has(name)) ?? 'overview';
  return { page, name: fields.get('relation') || null, key: fields.has('null') ? nullKey : fields.get('key') };
}

export function relationLink(name, key = null) {
  if (key === nullKey) return `${relationLink(name)}&null`;
  return `#${new URLSearchParams(key === null ? { relation: name } : { relation: name, key })}`;
}
