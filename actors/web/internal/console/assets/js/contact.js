// Whether the server is being heard from. One that is suspended or cut off closes no connection, so only silence shows it.

const silenceLimit = 4000; // milliseconds, in which a server sends several heartbeats

/** Dispatches "change" when lost does. */
class Contact extends EventTarget {
  /** Whether the server has been silent for too long, while something waited for it. */
  lost = false;

  #waiting = 0;
  #timer;

  /** Call this when the server is due to answer. Call the result, once, when it no longer is. */
  expect() {
    if (this.#waiting++ === 0) this.#restart();
    return () => {
      if (--this.#waiting === 0) clearTimeout(this.#timer);
    };
  }

  /** Call this when anything arrives. */
  heard() {
    this.#restart();
    this.#set(false);
  }

  #restart() {
    clearTimeout(this.#timer);
    if (this.#waiting > 0) this.#timer = setTimeout(() => this.#set(true), silenceLimit);
  }

  #set(lost) {
    if (lost === this.lost) return;
    this.lost = lost;
    this.dispatchEvent(new Event('change'));
  }
}

export const contact = new Contact();
