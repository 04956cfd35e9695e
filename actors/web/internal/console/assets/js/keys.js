// Routing keys. One is the text that the API takes: a value, or for several columns a JSON array.

import { cells, parts, unquote } from './json.js';
import { quoteName } from './types.js';

/** The key of one column that is NULL, as a view's may be. No text stands for it. */
export const nullKey = Symbol('NULL');

export const routingKey = (relation) => relation.key ?? relation.primary_key ?? relation.identity ?? [];

/** Returns the key of a raw row. */
export function keyOf(relation, columns, raw) {
  const row = cells(raw);
  const values = routingKey(relation).map((name) => row[columns.findIndex((column) => column.name === name)]);
  if (values.length > 1) return `[${values.map((value) => (/^[[{]/.test(value) ? JSON.stringify(value) : value))}]`;
  return values[0] === 'null' ? nullKey : unquote(values[0]);
}

function valuesOf(key, width) {
  if (key === nullKey) return ['null'];
  try {
    return width > 1 && Array.isArray(JSON.parse(key)) ? parts(key.trim()) : [];
  } catch {
    return []; // the server says what is wrong with it
  }
}

/** Returns the parameters that follow a key. The API's key has no NULL, so filters stand in for one that does. */
export function selectionOf(relation, key) {
  const names = routingKey(relation);
  const values = valuesOf(key, names.length);
  if (values.length !== names.length || !values.includes('null')) return { key: key === nullKey ? 'null' : key };
  return { where: names.map((name, i) => `${quoteName(name)} ${values[i] === 'null' ? 'is null' : `in [${values[i]}]`}`) };
}
