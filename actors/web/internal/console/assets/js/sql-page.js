// The SQL box and its result.

import { tokenButton } from './actions.js';
import { catalog } from './catalog.js';
import { showChart } from './chart-panel.js';
import { button, byId, element, throttled, update } from './dom.js';
import { offerStatement, takeStatement } from './editor.js';
import { problemIn, stateOf } from './feed-state.js';
import { Grid, resultView } from './grid.js';
import { inspect } from './inspector.js';
import { routingKey } from './keys.js';
import { showProblem, showState, Unanswered, unknownOutcome } from './problem.js';
import { committed, count, counted, duration } from './quantities.js';
import { Query } from './query.js';
import { Rerun } from './rerun.js';
import { shownText } from './text.js';
import { quoteName } from './types.js';

export const firstStatement = 'CREATE STREAM clicks (page TEXT, ms INTEGER) KEY (page)';

const grid = new Grid(byId('result'), ({ raw, was }) => inspect({ title: 'Row', columns: result().columns, raw, old: was }));
const repaint = throttled(paint);
const noResult = { columns: [], rows: [], total: 0 };
let ran = null; // the statement
let query = null;
let rerun = null;

/** Returns the query whose rows are on show. */
const result = () => (query.hidesOrder ? rerun.result ?? noResult : query);

function stop() {
  query?.feed.stop();
  rerun?.stop();
}

function run() {
  const statement = takeStatement();
  if (!statement) return;
  const underWay = query?.feed.running && !query.resumable && statement.sql === ran.sql && statement.params === ran.params;
  if (underWay) return; // it may be a write, and to hang up on that would not undo it
  stop();
  ran = statement;
  query = new Query(statement, repaint);
  rerun = new Rerun(statement, repaint);
  query.feed.start();
  grid.clear();
  paint();
}

function state() {
  if (query.finished) return 'Done';
  const word = stateOf(query);
  if (word === 'Live' && result() === noResult) return 'Catching up';
  return word === 'Catching up' && !query.resumable ? 'Running' : word;
}

function summary() {
  const progress = query.statements > (query.done ? 1 : 0) && `${counted(query.statements, 'statement')} done`;
  return [progress, resultSummary()].filter(Boolean).join(', ');
}

function resultSummary() {
  const { rows, total, columns, elapsed, truncated } = result();
  if (truncated) return `first ${counted(total, 'row')} only: the result has more`;
  if (query.done) return columns.length > 0 ? `${counted(total, 'row')} in ${duration(elapsed)}` : `in ${duration(elapsed)}`;
  if (total > rows.length) return `${query.sorted ? 'first' : 'newest'} ${count(rows.length)} of ${counted(total, 'row')}`;
  if (total === 0 && state() !== 'Live') return '';
  return counted(total, 'row') + (query.resumable || query.feed.running ? '' : ', incomplete');
}

function outcome() {
  if (state() === 'Stopped' && query.columns.length === 0) return [element('p', '', 'If the statement writes, it may still commit.')];
  if (state() !== 'Done' && state() !== 'Live') return [];
  if (query.columns.length > 0) return [element('p', '', query.done ? 'No rows.' : 'No rows yet.')];
  if (query.statements > 1) return [element('p', '', 'The script is done.')];
  return [element('p', '', committed(query.done.receipt ?? {}))];
}

/** Returns a statement as a button that puts it in the box. */
export const example = (sql) => element('p', 'example', button(shownText(sql), () => offerStatement(sql)));

function examples() {
  const relation = catalog.relations.find((r) => r.kind === 'stream') ?? catalog.relations[0];
  const from = relation && quoteName(relation.name);
  const key = relation ? routingKey(relation).map((name) => `${quoteName(name)}, `).join('') : '';
  const offered = relation
    ? [`SELECT * FROM ${from} LIMIT 100`, `STREAM SELECT ${key}count(*) FROM ${from} GROUP BY ALL ORDER BY count(*) DESC`]
    : [firstStatement];
  return [element('p', '', 'Write a statement, or start from one of these:'),
    ...offered.map(example)];
}

function failure() {
  const problem = problemIn(query) ?? rerun.problem;
  const mayHaveWritten = problem instanceof Unanswered && (query.columns.length === 0 || query.script);
  return mayHaveWritten ? unknownOutcome(problem) : problem;
}

function paint() {
  if (!query) {
    grid.show({ columns: [], rows: [], blank: catalog.loaded ? examples() : [] });
    return;
  }
  if (query.hidesOrder && stateOf(query) === 'Live' && !byId('page-sql').hidden) rerun.keepUpWith(query);
  showState(byId('sql-state'), state());
  update(byId('sql-count'), summary());
  const problem = failure();
  showProblem(byId('sql-problem'), problem, tokenButton(problem));
  byId('sql-stop').disabled = !query.feed.running;
  const { columns, rows } = result();
  showChart(columns, rows);
  grid.show({ columns, rows, view: resultView, follows: result().resumable && !result().sorted, blank: outcome() });
}

export const showSQL = paint;

byId('sql-form').addEventListener('submit', (event) => {
  event.preventDefault();
  run();
});
byId('page-sql').addEventListener('keydown', (event) => {
  if (event.isComposing) return;
  if (event.key === 'Escape') stop();
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    event.stopPropagation();
    run();
  }
}, { capture: true });
byId('sql-stop').addEventListener('click', stop);

if (navigator.platform.startsWith('Mac')) byId('sql-shortcut').textContent = '⌘ Enter';
