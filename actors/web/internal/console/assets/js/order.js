// Orders a live result's rows as the store would.

import { cells, parts, unquote } from './json.js';
import { familyOf, parseType } from './types.js';

// UTF-16 puts the characters above U+FFFF before U+E000, and SQL puts them after.
const byCodePoint = (text) =>
  text.replace(/[\ud800-\uffff]/g, (c) => String.fromCharCode(c.charCodeAt(0) + (c < '\ue000' ? 0x2000 : -0x800)));

function instant(text) {
  const found = /^([-+]?\d+)-([^.Z]*)\.?(\d*)/.exec(text);
  if (!found) return [text[0] === '-' ? -Infinity : Infinity];
  return [Number(found[1]), found[2], found[3].padEnd(9, '0')];
}

const daysIn = { year: 360n, month: 30n, day: 1n };

/** Returns the microseconds by which an interval is compared. */
function length(text) {
  let days = 0n;
  for (const [, count, unit] of text.matchAll(/(-?\d+) (year|month|day)/g)) days += BigInt(count) * daysIn[unit];
  const [, sign, hours = 0, minutes = 0, seconds = 0, fraction = ''] = /(-?)(\d+):(\d+):(\d+)\.?(\d*)/.exec(text) ?? [];
  const wholeSeconds = (BigInt(hours) * 60n + BigInt(minutes)) * 60n + BigInt(seconds);
  const clock = wholeSeconds * 1_000_000n + BigInt(fraction.padEnd(6, '0'));
  return days * 86_400_000_000n + (sign ? -clock : clock);
}

function mapEntries(type, raw) {
  const flat = raw[0] === '[' ? parts(raw).flatMap(cells) : parts(raw);
  return flat.map((part, i) => sortable(type.parts[i % 2], part));
}

/** Returns null, a value that < orders, or an array of these. */
function sortable(type, raw) {
  if (raw === 'null') return null;
  switch (type.kind) {
    case 'LIST': return parts(raw).map((item) => sortable(type.parts[0], item));
    case 'STRUCT': return cells(raw).map((field, i) => sortable(type.parts[i], field));
    case 'MAP': return mapEntries(type, raw);
    case 'JSON': return byCodePoint(raw);
    case 'INTERVAL': return length(unquote(raw));
  }
  const text = unquote(raw);
  switch (familyOf(type)) {
    case 'exact': return BigInt(text.replace('.', '')); // a column's decimals all have its scale
    case 'float': return text === 'NaN' ? [Infinity, 0] : [Number(text)];
    case 'time': return instant(text);
    case 'bytes': return atob(text);
    default: return byCodePoint(text);
  }
}

function compareValues(a, b) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (!Array.isArray(a)) return a < b ? -1 : Number(a > b);
  for (let i = 0; i < a.length && i < b.length; i++) {
    const difference = compareValues(a[i], b[i]);
    if (difference !== 0) return difference;
  }
  return a.length - b.length;
}

/** The order that a schema line gives: by its order, and then by its key. */
export class Order {
  #terms;

  constructor({ columns, order = [], key = [] }) {
    this.#terms = [...order, ...key.map((column) => ({ column }))].flatMap((term) => {
      const index = columns.findIndex(({ name }) => name === term.column);
      return index < 0 ? [] : [{ ...term, index, type: parseType(columns[index].type) }];
    });
  }

  get sorts() {
    return this.#terms.length > 0;
  }

  /** Returns what compare needs of a raw row. */
  rank(raw) {
    const row = this.sorts ? cells(raw) : [];
    return this.#terms.map(({ type, index }) => sortable(type, row[index]));
  }

  compare(a, b) {
    for (let i = 0; i < a.length; i++) {
      const difference = compareValues(a[i], b[i]);
      if (difference === 0) continue;
      const term = this.#terms[i];
      const reversed = a[i] === null || b[i] === null ? term.nulls_first : term.descending;
      return reversed ? -difference : difference;
    }
    return 0;
  }
}
