// The state of the entity whose events the tail shows.

import { catalog, generationOf } from './catalog.js';
import { byId, element, throttled, update } from './dom.js';
import { problemIn, stateOf } from './feed-state.js';
import { cells, unquote } from './json.js';
import { showProblem, showState } from './problem.js';
import { Query } from './query.js';
import { shownText, shownValue } from './text.js';
import { quoteName } from './types.js';

const repaint = throttled(paint);
let shown = null; // {id, current, query}: current is set if the state is kept with each command, and query is null if there is none to read

export const hasEntities = ({ kind, owner }) => kind === 'stream' && (owner === 'entities' || owner === 'entities with state');

/** Returns the live query for an entity's state: from the table of states, or else its latest snapshot. */
function statementFor(relation, key) {
  const [states, snapshots] = ['_state', '_snapshots'].map((suffix) => catalog.find(relation.name + suffix));
  const params = JSON.stringify([key]);
  if (states && relation.owner === 'entities with state') {
    return { sql: `STREAM SELECT number, state, error FROM ${quoteName(states.name)} WHERE entity = ?`, params, current: true };
  }
  return snapshots && {
    sql: `STREAM SELECT number, state, NULL::TEXT AS error FROM ${quoteName(snapshots.name)}
      WHERE entity = ? AND generation = ${Number(relation.generation)} ORDER BY number DESC`,
    params,
  };
}

function contents({ current, query }) {
  const note = (...words) => element('p', 'note', ...words);
  const keepState = !current && note('Only its program can work out the state from events. With KeepState it stores that after each command.');
  if (!query) return [note('No table of states or of snapshots can be read.')];
  if (query.rows.length === 0) return query.caughtUp ? [note(current ? 'This entity has no events.' : 'This entity has no snapshot.'), keepState] : [];
  const [number, state, error] = cells(query.rows[0].raw);
  return [
    note(current ? `After event ${number}` : `Its last snapshot, after event ${number}`),
    error === 'null' ? element('p', 'definition', shownValue({ family: 'json' }, state, true)) : element('p', 'bad', shownText(unquote(error))),
    keepState,
  ];
}

function paint() {
  if (!shown) return;
  showState(byId('entity-state'), shown.query ? stateOf(shown.query) : '');
  showProblem(byId('entity-problem'), shown.query && problemIn(shown.query));
  update(byId('entity-values'), ...contents(shown));
}

export function showEntity(relation, key) {
  const statement = statementFor(relation, key);
  const id = JSON.stringify([generationOf(relation), key, statement]);
  if (id !== shown?.id) {
    hideEntity();
    shown = { id, current: statement?.current, query: statement && new Query(statement, repaint) };
    shown.query?.feed.start();
    update(byId('entity-name'), 'State of ', shownText(key));
  }
  paint();
}

export function hideEntity() {
  shown?.query?.feed.stop();
  shown = null;
}
