// The writes that are scheduled, the soonest first.

import { statementButton, tokenButton } from './actions.js';
import { timersTable } from './catalog.js';
import { byId, element, throttled, update } from './dom.js';
import { problemIn, stateOf } from './feed-state.js';
import { Grid, resultView } from './grid.js';
import { closeInspector, inspect } from './inspector.js';
import { cells, unquote } from './json.js';
import { showProblem, showState } from './problem.js';
import { counted } from './quantities.js';
import { Query } from './query.js';

// The table's other columns hold the writes, encoded.
export const timersQuery = `SELECT name, relation, due, error FROM ${timersTable} ORDER BY due, name`;

const grid = new Grid(byId('timers'), open);
const repaint = throttled(paint);
let query = null;

function open({ raw }) {
  const [name] = cells(raw);
  const cancel = statementButton('Cancel this timer', { sql: `DELETE FROM ${timersTable} WHERE name = ?`, params: `[${name}]` },
    (receipt) => (receipt?.last > 0 ? `The timer ${unquote(name)} is cancelled.` : `The timer ${unquote(name)} had already gone.`));
  cancel.addEventListener('click', closeInspector);
  inspect({ title: 'Timer', columns: query.columns, raw, actions: [cancel] });
}

function paint() {
  if (!query) return;
  const { columns, rows, total, caughtUp } = query;
  const withheld = problemIn(query)?.code === 'not_found';
  const problem = withheld ? null : problemIn(query);
  const blank = withheld ? 'This token sees no timers.' : caughtUp && 'No timer is pending.';
  showState(byId('timers-state'), withheld ? '' : stateOf(query));
  update(byId('timers-count'), caughtUp && counted(total, 'timer'));
  showProblem(byId('timers-problem'), problem, tokenButton(problem));
  grid.show({ columns, rows, view: resultView, blank: blank ? [element('p', '', blank)] : [] });
}

export function showTimers() {
  if (!query) {
    query = new Query({ sql: `STREAM ${timersQuery}` }, repaint);
    query.feed.start();
  }
  paint();
}

export function hideTimers() {
  query?.feed.stop();
  query = null;
}
