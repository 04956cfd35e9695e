// The newest changes of one relation.

import { readChanges } from './api.js';
import { Feed } from './feed.js';
import { heldCharacters, tailRows } from './limits.js';
import { stallOf } from './problem.js';
import { describeColumns } from './types.js';

export class Tail {
  /** The newest changes, oldest first, as {line, columns}. */
  changes = [];
  /** How many changes have arrived, kept or not. */
  total = 0;
  columns = [];
  caughtUp = false;
  /** Why the relation is not being kept up to date, or null. */
  stalled = null;
  resumable = true;

  #name;
  #key;
  #from;
  #cursor;
  #changed;
  #schema = '';
  #characters = 0;
  #unconfirmed = 0; // changes since the cursor, which a new connection sends again

  /** It starts at from, if that is given, in the history that has the cursor, and else after the cursor. key is null for all keys. */
  constructor(name, key, { from = null, cursor }, changed) {
    this.#name = name;
    this.#key = key;
    this.#from = from;
    this.#cursor = cursor;
    this.#changed = changed;
    this.feed = new Feed(this, changed);
  }

  read(signal) {
    let first = true;
    const query = { from: this.#from, cursor: this.#cursor, key: this.#key };
    return readChanges(this.#name, query, signal, (line) => {
      if (first) this.#rewind();
      first = false;
      this.#take(line);
    });
  }

  #rewind() {
    const repeated = this.changes.splice(Math.max(this.changes.length - this.#unconfirmed, 0));
    for (const { line } of repeated) this.#characters -= line.text.length;
    this.total -= this.#unconfirmed;
    this.#unconfirmed = 0;
    this.caughtUp = false;
    this.stalled = null;
    this.feed.heard();
  }

  #take(line) {
    if (line.op === 'schema' && line.text !== this.#schema) {
      this.#schema = line.text;
      this.#migrate(describeColumns(JSON.parse(line.text).columns));
    } else if (line.op === 'caught_up') {
      this.caughtUp = true;
    } else if (line.op === 'stalled' || line.op === 'resumed') {
      this.stalled = stallOf(line);
    } else if (line.op === 'erased') {
      this.#erase(JSON.parse(line.text).seqs);
    } else if (['insert', 'update', 'delete'].includes(line.op)) {
      this.#keep(line);
    }
    if (line.cursor) {
      this.#cursor = line.cursor;
      this.#from = null;
      this.#unconfirmed = 0;
      this.feed.advanced();
    }
    this.#changed();
  }

  // A column that lasts stays the same object. One that reuses a dropped name does not, so old rows read NULL in it.
  #migrate(columns) {
    const before = new Map(this.columns.map((column) => [column.name, column]));
    this.columns = columns.map((column) => (before.get(column.name)?.type === column.type ? before.get(column.name) : column));
  }

  #erase(spans) {
    const erased = (seq) => spans.some(([first, last]) => seq >= Number(first) && seq <= Number(last));
    const kept = this.changes.filter(({ line }) => !erased(Number(line.seq)));
    this.total -= this.changes.length - kept.length;
    this.changes = kept;
    this.#characters = kept.reduce((sum, { line }) => sum + line.text.length, 0);
  }

  #keep(line) {
    this.changes.push({ line, columns: this.columns });
    this.#characters += line.text.length;
    this.#unconfirmed++;
    this.total++;
    while (this.changes.length > tailRows || (this.#characters > heldCharacters && this.changes.length > 1)) {
      this.#characters -= this.changes.shift().line.text.length;
    }
  }
}
