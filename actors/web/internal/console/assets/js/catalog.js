// The store's relations, and how fast each has been changing.

import { getRelations } from './api.js';
import { plotSpan } from './limits.js';
import { poll } from './poll.js';

// Names match without regard to ASCII case.
const folded = (name) => name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

/** Tells the creations of a name apart. */
export const generationOf = (relation) => `${relation.generation} ${relation.created}`;

/** Dispatches "change" after each poll. */
class Catalog extends EventTarget {
  /** Each as the server describes it, with rates: [{from, to, perSecond}], on the clock of performance.now. */
  relations = [];
  loaded = false;
  problem = null;
  polled = 0;

  #byName = new Map();

  watch() {
    poll(getRelations, (relations, problem) => {
      this.problem = problem;
      if (relations) this.#take(relations);
      this.dispatchEvent(new Event('change'));
    });
  }

  find(name) {
    return this.#byName.get(folded(name));
  }

  #take(relations) {
    const now = performance.now();
    for (const relation of relations) {
      const before = this.find(relation.name);
      relation.rates = [];
      if (before && generationOf(before) === generationOf(relation) && before.last <= relation.last) {
        relation.rates = before.rates;
        const perSecond = (relation.last - before.last) * 1000 / (now - this.polled);
        relation.rates.push({ from: this.polled, to: now, perSecond });
        while (relation.rates[0].to < now - plotSpan) relation.rates.shift();
      }
    }
    this.relations = relations.sort((a, b) => (folded(a.name) < folded(b.name) ? -1 : 1));
    this.#byName = new Map(relations.map((relation) => [folded(relation.name), relation]));
    this.polled = now;
    this.loaded = true;
  }
}

export const routingKey = (relation) => relation.key ?? relation.primary_key ?? relation.identity ?? [];

export const catalog = new Catalog();
