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
  /** If more came during a pause than can be kept: the changes from before it, and {first, last} of those left out. */
  beforeGap = [];
  gap = null;
  columns = [];
  caughtUp = false;
  /** Why the relation is not being kept up to date, or null. */
  stalled = null;
  resumable = true;

  #name;
  #selection;
  #from;
  #cursor;
  #changed;
  #schema = '';
  #characters = 0;
  #unconfirmed = 0; // changes since the cursor, which a new connection sends again
  #pausedAfter = 0; // until it has caught up from a pause, the last sequence number from before that
  #pausesWhenFull;

  /**
   * It starts at from, if that is given, in the history that has the cursor, and else after the cursor.
   * selection has the API's key or where.
   */
  constructor(name, selection, { from = null, cursor, pausesWhenFull = false }, changed) {
    this.#name = name;
    this.#selection = selection;
    this.#pausesWhenFull = pausesWhenFull;
    this.#from = from;
    this.#cursor = cursor;
    this.#changed = changed;
    this.feed = new Feed(this, changed);
  }

  read(signal) {
    let first = true;
    const query = { from: this.#from, cursor: this.#cursor, ...this.#selection };
    return readChanges(this.#name, query, signal, (line) => {
      if (first) this.#rewind();
      first = false;
      this.#take(line);
    });
  }

  /** Goes on after a pause. What was on show stays, however much has come since. */
  resume() {
    this.#pausedAfter = Number(this.changes.at(-1)?.line.seq ?? 0);
    this.beforeGap = [];
    this.gap = null;
    this.feed.start();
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
      this.#pausedAfter = 0;
      this.#pausesWhenFull = false;
      if (!this.gap) this.beforeGap = [];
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
    if (this.#pausesWhenFull && line.seq) this.#pauseIfFull(line);
    this.#changed();
  }

  // A column that lasts stays the same object. One that reuses a dropped name does not, so old rows read NULL in it.
  #migrate(columns) {
    const before = new Map(this.columns.map((column) => [column.name, column]));
    this.columns = columns.map((column) => (before.get(column.name)?.type === column.type ? before.get(column.name) : column));
  }

  #erase(spans) {
    const erased = (seq) => spans.some(([first, last]) => seq >= Number(first) && seq <= Number(last));
    const held = this.beforeGap.length + this.changes.length;
    [this.beforeGap, this.changes] = [this.beforeGap, this.changes].map((all) => all.filter(({ line }) => !erased(Number(line.seq))));
    this.total -= held - this.beforeGap.length - this.changes.length;
    this.#characters = this.changes.reduce((sum, { line }) => sum + line.text.length, 0);
  }

  #keep(line) {
    this.changes.push({ line, columns: this.columns });
    this.#characters += line.text.length;
    this.#unconfirmed++;
    this.total++;
    while (!this.#pausesWhenFull && this.#overfull) this.#evict();
  }

  get #overfull() {
    return this.changes.length > tailRows || (this.#characters > heldCharacters && this.changes.length > 1);
  }

  #evict() {
    const oldest = this.changes.shift();
    const seq = Number(oldest.line.seq);
    this.#characters -= oldest.line.text.length;
    if (seq <= this.#pausedAfter) this.beforeGap.push(oldest);
    else if (this.gap || this.beforeGap.length > 0) this.gap = { first: this.gap?.first ?? seq, last: seq };
  }

  // This may be inside a commit, so it goes on from a number, and the cursor only names the history.
  #pauseIfFull({ seq }) {
    if (this.changes.length < tailRows && !this.#overfull) return;
    this.#pausesWhenFull = false;
    this.#from = Number(seq) + 1;
    this.#unconfirmed = 0;
    this.feed.stop();
  }
}
