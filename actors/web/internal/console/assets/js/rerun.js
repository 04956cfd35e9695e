// Keeps the rows of a live query in an order that its changes do not carry, by running the plain query again.

import { catalog } from './catalog.js';
import { pollInterval } from './limits.js';
import { Query } from './query.js';
import { plainQuery } from './sql-text.js';

export class Rerun {
  /** The last run that ended well, and why a later one did not. */
  result = null;
  problem = null;

  #statement;
  #changed;
  #running = null;
  #version = null;
  #due = 0;

  constructor({ sql, params }, changed) {
    this.#statement = { sql: plainQuery(sql), params };
    this.#changed = changed;
  }

  /** Runs again if the live query has moved, or anything in the store has, which may be only the order. */
  keepUpWith(live) {
    const version = `${live.steps} ${catalog.relations.map(({ last }) => last)}`;
    if (this.#running || version === this.#version || performance.now() < this.#due) return;
    this.#version = version;
    this.#running = new Query(this.#statement, () => this.#hear());
    this.#running.feed.start();
  }

  stop() {
    this.#running?.feed.stop();
  }

  #hear() {
    const run = this.#running;
    if (!run || run.feed.running) return;
    this.#running = null;
    // It keeps the server busy for a fifth of the time at most.
    this.#due = performance.now() + (run.finished ? 4 * run.elapsed : pollInterval);
    this.problem = run.feed.problem;
    if (run.finished) this.result = run;
    else this.#version = null;
    this.#changed();
  }
}
