// What is wrong with the store, in words, with the button or the link that leads to its cure.

import { resumeButton, retryButton } from './actions.js';
import { catalog } from './catalog.js';
import { byId, element, link, update } from './dom.js';
import { inspectedCharacters, listedLines } from './limits.js';
import { count, counted } from './quantities.js';
import { relationLink } from './route.js';
import { shownText } from './text.js';

const titles = new Map([
  ['stopped', () => 'The store has stopped writing'],
  ['disk_full', () => 'The disk is full'],
  ['seal_failed', (name) => `${name ?? 'The store'} cannot be sealed`],
  ['damaged', (name) => `${name ?? 'The store'} has a damaged file`],
  ['stalled', (name) => `${name} has stalled`],
  ['parked', (name) => `${name} has parked changes`],
  ['timers_failed', () => 'Timers have failed'],
  ['timers_late', () => 'Timers are late'],
  ['archive_failing', () => 'The archive is falling behind'],
  ['archive_fenced', () => 'The store is fenced off from its archive'],
  ['no_majority', () => 'This node has no majority'],
  ['node_unreachable', () => 'A node is unreachable'],
  ['node_joining', () => 'This node is joining its cluster'],
  ['node_halted', () => 'This node has stopped'],
  ['node_differs', () => "A node's state differs"],
  ['held', (name) => `The retention of ${name} is held back`],
]);
/** These put writes or data at risk, and come first. */
const grave = ['stopped', 'disk_full', 'damaged', 'seal_failed', 'archive_fenced', 'archive_failing', 'no_majority', 'node_halted', 'node_differs'];

const titleOf = ({ kind, name }) => titles.get(kind)?.(name) ?? [name, kind.replaceAll('_', ' ')].filter(Boolean).join(': ');

function held({ name, holds = [] }) {
  return holds.filter(({ overdue }) => overdue > 0).map((hold) => ({
    kind: 'held',
    name,
    cause: `The ${hold.kind} ${hold.name} needs ${counted(hold.overdue, 'change')} that retention would have trimmed, from number ${count(hold.from)}.`,
    cure: catalog.findDerived(hold.name) ? 'Let it catch up, or drop it.' : 'Have it take a snapshot.',
  }));
}

/** Returns all that is wrong, as {kind, name, cause, cure}, the gravest first. */
export function troubles() {
  const all = [...catalog.troubles, ...catalog.relations.flatMap(held)];
  return all.sort((a, b) => grave.includes(b.kind) - grave.includes(a.kind));
}

/** Returns what is wrong with a relation, with what makes its rows, or with the subscription that parks in it. */
export function troublesOf({ name }) {
  const stalled = catalog.stallBehind(name)?.name;
  return troubles().filter((trouble) => trouble.name === name
    || (trouble.kind === 'stalled' && trouble.name === stalled)
    || (trouble.kind === 'parked' && catalog.findDerived(trouble.name)?.into === name));
}

function actions({ kind, name }, here) {
  const derived = name && catalog.findDerived(name);
  if (kind === 'stalled' && derived && derived.kind !== 'subscription') return [resumeButton(derived)];
  if (kind === 'parked' && derived) return [derived.into !== here && link(relationLink(derived.into), 'See them'), retryButton(derived)];
  if (kind.startsWith('timers_')) return [link('#timers', 'See them')];
  return [Boolean(name) && name !== here && Boolean(catalog.find(name)) && link(relationLink(name), 'Open')];
}

/** Lists troubles in a box, or hides it if there are none. here is the name of the relation on show. */
export function showTroubles(box, all, here) {
  const words = (className, text) => Boolean(text) && element('p', className, shownText(text, { limit: inspectedCharacters, lines: true }));
  box.hidden = all.length === 0;
  update(box, ...all.slice(0, listedLines).map((trouble) => element('li', `trouble ${trouble.kind}`,
    element('div', '', element('h3', '', shownText(titleOf(trouble))), words('cause', trouble.cause), words('cure', trouble.cure)),
    element('span', 'controls', ...actions(trouble, here)))));
}

/** Counts the troubles on the overview's tab and, if it is wanted, names the gravest above the page. */
export function showTroubleBanner(wanted) {
  const all = troubles();
  const shown = wanted && grave.includes(all[0]?.kind);
  update(byId('trouble-count'), all.length > 0 && count(all.length));
  byId('tab-overview').ariaLabel = all.length > 0 ? `Overview, ${counted(all.length, 'problem')}` : null;
  byId('trouble-banner').hidden = !shown;
  update(byId('trouble-banner'), shown && element('strong', '', shownText(titleOf(all[0]))), shown && link('#overview', 'See why, and the cure'));
}
