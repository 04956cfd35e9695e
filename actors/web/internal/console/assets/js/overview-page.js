// The whole store at a glance: what is wrong with it, and how its changes flow.

import { catalog } from './catalog.js';
import { showCluster } from './cluster-panel.js';
import { drawDiagram } from './diagram.js';
import { byId, element, update } from './dom.js';
import { showState } from './problem.js';
import { counted, duration } from './quantities.js';
import { example, firstStatement } from './sql-page.js';
import { shownText } from './text.js';
import { isScoped } from './token.js';
import { showTroubles, troubles } from './troubles.js';

/** Returns what to show for a store with no relations, or a scoped token that has none left. */
export function emptyStore() {
  if (isScoped()) return [element('h1', '', 'This token reaches no relation')];
  return [
    element('h1', '', 'The store is empty'),
    element('p', '', 'Create a stream, then open it to add rows. Start from this:'),
    example(firstStatement),
  ];
}

function archiveNote({ url, state, lag_ns: lag, origin }) {
  if (!url) return shownText(`Copying history from ${origin}: ${state}`);
  const behind = state !== 'fenced' && lag >= 1e9 ? `, ${duration(lag / 1e6)} behind` : '';
  return shownText(`Archive ${url}: ${state}${behind}`);
}

export function showOverview() {
  const all = troubles();
  showCluster(catalog.cluster);
  const empty = catalog.relations.length === 0 && all.length === 0;
  byId('overview').hidden = empty;
  byId('no-overview').hidden = !empty;
  update(byId('no-overview'), ...empty && catalog.loaded ? emptyStore() : []);
  if (empty) return;
  const state = showState(byId('overview-state'), all.length > 0 ? counted(all.length, 'problem') : 'No problems');
  state.dataset.tone = all.length > 0 ? 'bad' : 'good';
  update(byId('archive'), Boolean(catalog.archive) && archiveNote(catalog.archive));
  showTroubles(byId('troubles'), all);
  drawDiagram(all);
}
