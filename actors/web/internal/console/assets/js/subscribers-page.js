// Who reads the store, and how far behind each is.

import { resumeButton, retryButton } from './actions.js';
import { getSubscribers } from './api.js';
import { catalog, knowsLag } from './catalog.js';
import { byId, element, link, update } from './dom.js';
import { listedLines } from './limits.js';
import { poll } from './poll.js';
import { showProblem, showState } from './problem.js';
import { count, counted } from './quantities.js';
import { relationLink } from './route.js';
import { shownText } from './text.js';

let stopPolling = null;

const textCell = (text, otherwise) => element('td', '', text ? shownText(text) : element('span', 'absent', otherwise));
const stateCell = (state, ...more) => element('td', '', showState(element('span', 'state'), state), ...more);

// A row with a button keeps its place, so that another's button does not move under the pointer.
const urgency = ({ stalled, work, lag }) => (stalled || work?.parked > 0 ? Number.MAX_SAFE_INTEGER : lag);

/** Lists readers, those in trouble first, and then the furthest behind. cells gives those under the headings, and position and lag follow. */
function list(id, readers, headings, cells, none) {
  const listed = readers.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, listedLines);
  const rows = listed.map((reader) => {
    const meter = element('span', 'meter', element('span', ''));
    meter.firstChild.style.width = `${reader.lag > 0 ? Math.max(reader.lag * 100 / (reader.position + reader.lag), 3).toFixed() : 0}%`;
    const all = [...cells(reader), element('td', 'number', count(reader.position)), element('td', 'number lag', count(reader.lag))];
    // A narrow window has no row of headings, and shows these instead.
    [...headings, 'Position', 'Lag'].forEach((heading, i) => { all[i].dataset.heading = heading; });
    return element('tr', '', ...all, element('td', '', meter));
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
    element('td', 'words', s.live ? 'live query' : 'subscription', Boolean(catalog.stallBehind(s.relation)) && element('span', 'bad', ', stalled')),
  ], 'Nothing is subscribed.');
}

function derivedState(derived) {
  const { name, kind, stalled, work, lag, into } = derived;
  const reason = (text) => element('p', 'reason', shownText(text, { lines: true }));
  if (stalled) return stateCell('Stalled', reason(stalled), kind !== 'subscription' && resumeButton(derived));
  const waitsFor = catalog.stallBehind(name);
  const state = waitsFor ? 'Stalled' : ((work?.pending ?? lag) > 0 ? 'Behind' : 'Up to date');
  return stateCell(state,
    waitsFor && reason(`It waits for ${waitsFor.name}: ${waitsFor.stalled}`),
    work && element('p', 'note', `${count(work.pending)} pending, ${count(work.in_flight)} in flight, ${counted(work.workers, 'worker')}, `,
      link(relationLink(into), `${count(work.parked)} parked`)),
    work?.parked > 0 && retryButton(derived));
}

function showDerived() {
  list('derived', catalog.derived.filter((d) => knowsLag(d) || d.stalled), ['Follows', 'Name', 'Kind', 'State'], (d) => [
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
