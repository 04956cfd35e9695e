// Keeps an endless answer coming, across broken connections.

import { cutShort } from './api.js';
import { contact } from './contact.js';

const firstDelay = 250;
const longestDelay = 4000;

/**
 * Runs source.read(signal) until it is stopped, or fails for good. The source keeps the cursor.
 * It is only read again while source.resumable, since a statement may be a write.
 */
export class Feed {
  problem = null;

  #state = 'stopped';
  #source;
  #changed;
  #connection = null;
  #timer;
  #delay = firstDelay;

  constructor(source, changed) {
    this.#source = source;
    this.#changed = changed;
  }

  /** One of "open", "waiting" (to reconnect, or for a server that has fallen silent), "stopped" and "failed". */
  get state() {
    return this.#state === 'open' && contact.lost ? 'waiting' : this.#state;
  }

  get running() {
    return this.state === 'open' || this.state === 'waiting';
  }

  /** Reads on from the source's cursor, over a new connection. */
  start() {
    this.#disconnect();
    if (this.#state !== 'waiting') this.#enter('open');
    contact.addEventListener('change', this);
    document.addEventListener('visibilitychange', this);
    if (!document.hidden || !this.#source.resumable) this.#read();
  }

  stop() {
    if (this.running) this.#end('stopped');
  }

  /** The source calls this when a line arrives. */
  heard() {
    if (this.#state === 'waiting') this.#enter('open');
  }

  /** The source calls this when its cursor moves. Only that shows a connection to be of use. */
  advanced() {
    this.#delay = firstDelay;
  }

  handleEvent({ target }) {
    if (target === contact) this.#changed();
    else if (this.#source.resumable) this.start(); // a hidden tab gives its connection back
  }

  async #read() {
    this.#connection = new AbortController();
    const { signal } = this.#connection;
    const problem = await this.#source.read(signal).then(cutShort, (error) => error);
    if (signal.aborted) return;
    if (!problem.passing || !this.#source.resumable) {
      this.#end('failed', problem);
      return;
    }
    this.#enter('waiting', problem);
    this.#timer = setTimeout(() => this.#read(), this.#delay * (0.75 + Math.random() / 2));
    this.#delay = Math.min(this.#delay * 2, longestDelay);
  }

  #disconnect() {
    clearTimeout(this.#timer);
    this.#connection?.abort();
  }

  #end(state, problem) {
    this.#disconnect();
    contact.removeEventListener('change', this);
    document.removeEventListener('visibilitychange', this);
    this.#enter(state, problem);
  }

  #enter(state, problem = null) {
    this.#state = state;
    this.problem = problem;
    this.#changed();
  }
}
