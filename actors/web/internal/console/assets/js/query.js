// One run of a statement: a result that ends, or a live one.

import { readAnswer } from './api.js';
import { Feed } from './feed.js';
import { Fold } from './fold.js';
import { heldCharacters, resultRows } from './limits.js';
import { stallOf } from './problem.js';
import { describeColumns } from './types.js';

export class Query {
  columns = [];
  /** The rows to show, as {raw, was, changed}, and how many the result has. */
  rows = [];
  total = 0;
  /** Whether the answer has shown this to be a live query, which is safe to send again. */
  resumable = false;
  caughtUp = false;
  /** Why a live result is not being kept up to date, or null. */
  stalled = null;
  sorted = false;
  /** Of a result that ends: its "done" line, or whether its later rows were left unread, and the time taken. */
  done = null;
  truncated = false;
  elapsed = 0;

  #statement;
  #changed;
  #began = performance.now();
  #cursor = null;
  #incoming = []; // the columns of the fold
  #schema = '';
  #fold = null;
  #fresh = true; // the fold is taking a first result
  #pending = []; // changes since the cursor: they take effect together, or not at all
  #characters = 0; // of #pending, or of the rows of a result that ends

  constructor(statement, changed) {
    this.#statement = statement;
    this.#changed = changed;
    this.feed = new Feed(this, changed);
  }

  read(signal) {
    this.caughtUp = false;
    this.stalled = null;
    this.#pending = [];
    this.#characters = 0;
    if (!this.#cursor) this.#forget();
    return readAnswer(this.#statement, this.#cursor, signal, (line) => this.#take(line));
  }

  #take(line) {
    this.feed.heard();
    switch (line.op) {
      case 'schema': this.#describe(line.text); break;
      case 'row': this.#keep(line.row); break;
      case 'done': this.done = JSON.parse(line.text); this.#finish(); break;
      case 'reset': this.#forget(); return;
      case 'caught_up': this.resumable = this.caughtUp = true; break;
      case 'stalled': case 'resumed': this.stalled = stallOf(line); break;
      case 'insert': case 'update': case 'delete': this.#change(line); break;
    }
    if (line.cursor && this.resumable) this.#commit(line.cursor);
    this.#changed();
  }

  #describe(text) {
    if (text === this.#schema) return;
    const schema = JSON.parse(text);
    this.#schema = text;
    this.#incoming = describeColumns(schema.columns ?? []);
    this.#fold = new Fold({ ...schema, columns: this.#incoming });
    if (!this.resumable) this.columns = this.#incoming;
  }

  #keep(raw) {
    this.truncated = this.total === resultRows || this.#characters > heldCharacters;
    if (this.truncated) {
      this.#finish();
      return;
    }
    this.#characters += raw.length;
    this.total = this.rows.push({ raw });
  }

  #finish() {
    this.elapsed = performance.now() - this.#began;
    this.feed.stop();
  }

  // The old result stays on show until the new one is whole.
  #forget() {
    this.#schema = '';
    this.#cursor = null;
    this.#pending = [];
    this.#characters = 0;
    this.#fresh = true;
    this.caughtUp = false;
  }

  #change(line) {
    this.resumable = true;
    this.#pending.push(line);
    this.#characters += line.text.length;
    if (this.#pending.length > resultRows || this.#characters > heldCharacters) {
      // Too many to hold back. The fold is now past the cursor, so after a cut it must start afresh.
      if (this.rows === this.#fold.rows) this.rows = [...this.rows];
      this.#cursor = null;
      this.#apply();
    }
  }

  #apply() {
    const changed = this.#fresh ? 0 : performance.now();
    for (const line of this.#pending) this.#fold.apply(line, changed);
    this.#pending = [];
    this.#characters = 0;
  }

  #commit(cursor) {
    this.#apply();
    this.#fresh = false;
    this.#cursor = cursor;
    this.feed.advanced();
    this.columns = this.#incoming;
    ({ rows: this.rows, total: this.total, sorted: this.sorted } = this.#fold);
    if (this.#fold.depleted) {
      this.#cursor = null;
      this.feed.start();
    }
  }
}
