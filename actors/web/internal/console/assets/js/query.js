// One run of a statement or a script: a result that ends, or a live one. A script shows its last query's result.

import { readAnswer } from './api.js';
import { Feed } from './feed.js';
import { Fold } from './fold.js';
import { heldCharacters, resultRows } from './limits.js';
import { stallOf } from './problem.js';
import { plainQuery } from './sql-text.js';
import { describeColumns } from './types.js';

/** Whether anything follows a semicolon. One in a string counts too, which only means that more is read. */
const mayGoOn = (sql) => /[^;\s]/.test(sql.slice(sql.indexOf(';') + 1 || sql.length));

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
  /** Whether a live query is ordered by something that its changes do not carry, so that rows is not in its order. */
  hidesOrder = false;
  /** How often a live result has been brought up to date. */
  steps = 0;
  /** Of a result that ends: whether it has, its last "done" line, whether its later rows were left out, and the time taken. */
  finished = false;
  done = null;
  truncated = false;
  /** How many of a script's statements have been answered, and whether this may be a script at all. */
  statements = 0;
  script;
  elapsed = 0;

  #statement;
  #changed;
  #began = performance.now();
  #cursor = null;
  #incoming = []; // the columns of the fold
  #schema = '';
  #fold = null;
  #between = false; // a script's statement has ended, and the next has given no result yet
  #fresh = true; // the fold is taking a first result
  #pending = []; // changes since the cursor: they take effect together, or not at all
  #characters = 0; // of #pending, or of the rows of a result that ends

  constructor(statement, changed) {
    this.#statement = statement;
    this.#changed = changed;
    this.script = mayGoOn(statement.sql);
    this.feed = new Feed(this, changed);
  }

  read(signal) {
    this.caughtUp = false;
    this.stalled = null;
    this.#pending = [];
    this.#characters = 0;
    if (!this.#cursor) this.#forget();
    return readAnswer(this.#statement, this.#cursor, signal, (line) => this.#take(line)).catch((problem) => {
      // A stall refuses a new live query, which then waits for it to end.
      if (problem.code === 'stalled' && plainQuery(this.#statement.sql) !== null) this.resumable = true;
      throw problem;
    });
  }

  #take(line) {
    this.feed.heard();
    switch (line.op) {
      case 'schema': this.#describe(line.text); break;
      case 'row': this.#keep(line.row); break;
      case 'done': this.#end(JSON.parse(line.text)); break;
      case 'reset': this.#forget(); return;
      case 'caught_up': this.resumable = this.caughtUp = true; break;
      case 'stalled': case 'resumed': this.stalled = stallOf(line); break;
      case 'insert': case 'update': case 'delete': this.#change(line); break;
    }
    if (line.cursor && this.resumable) this.#commit(line.cursor);
    this.#changed();
  }

  #end(line) {
    this.statements += 1;
    this.#between = true;
    this.#schema = '';
    if (line.more) return;
    this.done = line;
    this.#finish();
  }

  #describe(text) {
    if (this.#between) {
      this.#between = this.truncated = false;
      this.rows = [];
      this.total = this.#characters = 0;
    }
    if (text === this.#schema) return;
    const schema = JSON.parse(text);
    this.#schema = text;
    this.#incoming = describeColumns(schema.columns ?? []);
    this.#fold = new Fold({ ...schema, columns: this.#incoming });
    this.hidesOrder = schema.partial_order === true;
    if (!this.resumable) this.columns = this.#incoming;
  }

  #keep(raw) {
    this.truncated = this.total === resultRows || this.#characters > heldCharacters;
    // To hang up on a script would leave its later statements undone.
    if (this.truncated && !this.script) this.#finish();
    if (this.truncated) return;
    this.#characters += raw.length;
    this.total = this.rows.push({ raw });
  }

  #finish() {
    this.finished = true;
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
    this.steps++;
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
