// The store's relations, what follows them, how fast each has been moving, and what is wrong.

import { get } from './api.js';
import { plotSpan } from './limits.js';
import { poll } from './poll.js';
import { isScoped } from './token.js';

export const timersTable = 'leat_timers';

// Names match without regard to ASCII case.
const folded = (name) => name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
const byName = (all) => new Map(all.map((named) => [folded(named.name), named]));

/** Tells the creations of a name apart. */
export const generationOf = (relation) => `${relation.generation} ${relation.created}`;

/** A token that may not read what something follows is told nothing of how far that has got. */
export const knowsLag = (derived) => derived?.sources?.length > 0;

async function ask() {
  // The list leaves out the store's own table of timers, which is added here once it is in use.
  // Its figures count every relation's timers, so they would mislead the bearer of a scoped token.
  // Reads are stale so that a node with no majority can still show what is wrong.
  const [{ relations }, status] = await Promise.all([get('v1/relations?stale=true'), get('v1/status')]);
  const timers = isScoped() ? null : await get(`v1/relations/${timersTable}?stale=true`); // by now any sign-in is over
  const unlisted = timers && !relations.some(({ generation }) => generation === timers.generation);
  if (unlisted && (timers.last > 0 || timers.dependents)) relations.push(timers);
  return { relations, status };
}

/** Dispatches "change" after each poll. */
class Catalog extends EventTarget {
  /** Each as the server describes it, with rates: [{from, to, perSecond}], on the clock of performance.now. */
  relations = [];
  /** Views, transforms, indexes and named subscriptions, each with perSecond and lagMilliseconds. */
  derived = [];
  /** What the server's status says is wrong, as {kind, name, cause, cure}. */
  troubles = [];
  /** How far the store's archive has got, if it has one. */
  archive;
  /** What the server knows of its cluster, if it is a node. */
  cluster;
  loaded = false;
  problem = null;
  polled = 0;

  #relations = new Map();
  #derived = new Map();

  watch() {
    poll(ask, (answer, problem) => {
      this.problem = problem;
      if (answer) this.#take(answer);
      this.dispatchEvent(new Event('change'));
    });
  }

  find(name) {
    return this.#relations.get(folded(name));
  }

  findDerived(name) {
    return this.#derived.get(folded(name));
  }

  /** Whether a relation is where a shared subscription parks its changes. */
  parksIn({ name }) {
    return this.derived.some(({ work, into }) => work && into === name);
  }

  /** Returns the stalled view or transform that a name is, or that it waits for at any remove, or undefined. */
  stallBehind(name) {
    const names = new Set([name]);
    for (const next of names) {
      const makers = this.derived.filter((d) => d.name === next || (d.kind === 'transform' && d.into === next));
      const stalled = makers.find((d) => d.stalled);
      if (stalled) return stalled;
      for (const source of makers.flatMap((d) => d.sources ?? [])) names.add(source);
    }
    return undefined;
  }

  #take({ relations, status }) {
    const now = performance.now();
    const perSecond = (changes) => Math.max(changes, 0) * 1000 / (now - this.polled);
    for (const relation of relations) {
      const before = this.find(relation.name);
      relation.rates = [];
      if (before && generationOf(before) === generationOf(relation) && before.last <= relation.last) {
        relation.rates = before.rates;
        relation.rates.push({ from: this.polled, to: now, perSecond: perSecond(relation.last - before.last) });
        while (relation.rates[0].to < now - plotSpan) relation.rates.shift();
      }
    }
    // One that has several sources, or a target, is among the dependents of each.
    const derived = byName(relations.flatMap((relation) => [relation.derived ?? [], relation.dependents ?? []].flat()));
    const consumers = byName(status.consumers ?? []);
    for (const [name, d] of derived) {
      d.perSecond = perSecond(d.position - (this.#derived.get(name) ?? d).position);
      d.lagMilliseconds = (consumers.get(name)?.lag_ns ?? 0) / 1e6;
    }
    this.relations = relations.sort((a, b) => (folded(a.name) < folded(b.name) ? -1 : 1));
    this.derived = [...derived.values()];
    this.troubles = status.problems;
    this.archive = status.archive;
    this.cluster = status.cluster;
    this.#relations = byName(relations);
    this.#derived = derived;
    this.polled = now;
    this.loaded = true;
  }
}

export const catalog = new Catalog();
