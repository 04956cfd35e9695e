// Who reads the store, and how far behind each is.

import { getSubscribers } from './api.js';
import { catalog } from './catalog.js';
import { byId, element, update } from './dom.js';
import { listedLines } from './limits.js';
import { poll } from './poll.js';
import { showProblem, showState } from './problem.js';
import { count, counted } from './quantities.js';
import { relationLink } from './route.js';
import { shownText } from './text.js';

let stopPolling = null;

const textCell = (text, otherwise) => element('td', '', text ? shownText(text) : element('span', 'absent', otherwise));
const stateCell = (state, ...more) => element('td', '', showState(element('span', 'state'), state), ...more);

/** Lists readers, the furthest behind first. cells gives those under the headings, and position and lag follow. */
function list(id, readers, headings, cells, none) {
  const listed = readers.toSorted((a, b) => b.lag - a.lag).slice(0, listedLines);
  const rows = listed.map((reader) => {
    const meter = element('span', 'meter', element('span', ''));
    meter.firstChild.style.width = `${reader.lag > 0 ? Math.max(reader.lag * 100 / (reader.position + reader.lag), 3).toFixed() : 0}%`;
    return element('tr', '', ...cells(reader),
      element('td', 'number', count(reader.position)), element('td', 'number lag', count(reader.lag)), element('td', '', meter));
  });
  const head = element('tr', '', ...headings.map((name) => element('th', '', name)),
    element('th', 'number', 'Position'), element('th', 'number', 'Lag'), element('td', ''));
  update(byId(id), rows.length === 0 ? element('p', 'blank', none) : element('table', '', element('thead', '', head), element('tbody', '', ...rows)));
  update(byId(`${id}-count`), readers.length > listed.length && `the ${count(listed.length)} furthest behind of `, count(readers.length));
}

function showReaders(subscribers, problem) {
  // The page has a place of its own for the server's being away.
  showProblem(byId('subscribers-problem'), !problem?.passing && problem);
  if (!subscribers) return;
  list('subscribers', subscribers, ['Relation', 'Name', 'Peer', 'Kind'], (s) => [
    textCell(s.relation, 'several'), textCell(s.name, `#${s.id}`), textCell(s.peer, 'in process'),
    element('td', 'words', s.live ? 'live query' : 'subscription'),
  ], 'Nothing is subscribed.');
}

function derivedState({ stalled, work, lag, into }) {
  if (stalled) return stateCell('Stalled', element('p', 'reason', shownText(stalled, { lines: true })));
  if (!work) return stateCell(lag > 0 ? 'Behind' : 'Up to date');
  const parked = element('a', '', `${count(work.parked)} parked`);
  parked.href = relationLink(into);
  return stateCell(work.pending > 0 ? 'Behind' : 'Up to date',
    element('p', 'note', `${count(work.pending)} pending, ${count(work.in_flight)} in flight, ${counted(work.workers, 'worker')}, `, parked));
}

function showDerived() {
  // One that has several sources, or a target, is among the dependents of each.
  const all = catalog.relations.flatMap((relation) => [relation.derived ?? [], relation.dependents ?? []].flat());
  list('derived', [...new Map(all.map((d) => [d.name, d])).values()], ['Follows', 'Name', 'Kind', 'State'], (d) => [
    textCell(d.sources?.join(', '), 'nothing'), textCell(d.name), element('td', 'words', d.work ? `shared ${d.kind}` : d.kind), derivedState(d),
  ], 'The store has none.');
}

export function showSubscribers() {
  stopPolling ??= poll(getSubscribers, showReaders);
  if (catalog.loaded) showDerived();
}

export function hideSubscribers() {
  stopPolling?.();
  stopPolling = null;
}
