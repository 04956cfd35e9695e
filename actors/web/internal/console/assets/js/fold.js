// Folds a live query's changes into its result, as a multiset of rows.

import { heldCharacters, resultRows } from './limits.js';
import { Order } from './order.js';

/**
 * A result too large to hold is counted in full, and held in part: its first rows if it has
 * an order, else its newest. Every row that is held is in the result.
 */
export class Fold {
  /** The rows held, in order, as {raw, arrival, was, changed}: was is the row before an update at the time changed. */
  rows = [];
  total = 0;

  #order;
  #equals = new Map(); // the rows held, by their raw text
  #characters = 0;
  #arrivals = 0;
  #lost = false; // a row that was held has left the result, so a new fetch could hold others
  #boundary = null; // in a sorted result, every row before this one is held

  constructor(schema) {
    this.#order = new Order(schema);
  }

  get sorted() {
    return this.#order.sorts;
  }

  /** Whether so many of the rows held have left that the others must be fetched. */
  get depleted() {
    const few = this.rows.length < Math.min(this.total, resultRows / 10) && this.#characters < heldCharacters / 10;
    return few && this.#lost;
  }

  /** Applies an insert, an update or a delete. changed is when, or 0 in the first result. */
  apply({ op, row, old }, changed) {
    const gone = op === 'insert' ? undefined : this.#remove(old ?? row);
    if (op === 'delete') return;
    // An updated row keeps its place among those that it ties with.
    this.#add({ raw: row, rank: this.#order.rank(row), arrival: gone?.arrival ?? this.#arrivals++, was: old, changed });
  }

  #compare(a, b) {
    return this.#order.compare(a.rank, b.rank) || a.arrival - b.arrival;
  }

  #position(row) {
    let [low, high] = [0, this.rows.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#compare(this.rows[middle], row) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #add(row) {
    if (this.total++ === this.rows.length) this.#boundary = null;
    if (this.#boundary && this.#compare(row, this.#boundary) >= 0) return;
    this.rows.splice(this.#position(row), 0, row);
    this.#characters += weight(row);
    const equals = this.#equals.get(row.raw);
    if (equals) equals.add(row);
    else this.#equals.set(row.raw, new Set([row]));

    while (this.rows.length > resultRows || (this.#characters > heldCharacters && this.rows.length > 1)) {
      const evicted = this.sorted ? this.rows.pop() : this.rows.shift();
      if (this.sorted) this.#boundary = evicted;
      this.#forget(evicted);
    }
  }

  #remove(raw) {
    this.total--;
    const [row] = this.#equals.get(raw) ?? [];
    if (!row) return undefined;
    this.rows.splice(this.#position(row), 1);
    this.#forget(row);
    this.#lost = true;
    return row;
  }

  #forget(row) {
    const equals = this.#equals.get(row.raw);
    equals.delete(row);
    if (equals.size === 0) this.#equals.delete(row.raw);
    this.#characters -= weight(row);
  }
}

const weight = (row) => row.raw.length + (row.was?.length ?? 0);
