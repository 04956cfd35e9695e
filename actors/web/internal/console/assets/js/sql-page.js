// The SQL box and its result.

import { catalog, routingKey } from './catalog.js';
import { button, byId, element, throttled, update } from './dom.js';
import { Grid } from './grid.js';
import { inspect } from './inspector.js';
import { cells } from './json.js';
import { Problem, showProblem, showState, Unanswered } from './problem.js';
import { count, counted, duration } from './quantities.js';
import { Query } from './query.js';
import { remembered } from './remembered.js';
import { plainText, shownText } from './text.js';
import { askForToken } from './token.js';
import { quoteName } from './types.js';

const keptStatements = 20;
const [editor, params, earlier, stop] = ['sql', 'sql-params', 'sql-history', 'sql-stop'].map(byId);
const stored = remembered('statements', 'sessionStorage');
const grid = new Grid(byId('result'), ({ raw, was }) => inspect({ title: 'Row', columns: query.columns, raw, old: was }));
const repaint = throttled(paint);
let statements = stored.get() ?? [];
let query = null;

function edit(statement) {
  editor.value = statement.sql;
  params.value = statement.params;
  params.setCustomValidity('');
}

function remember(statement) {
  if (/\berase\b/i.test(statement.sql)) return; // its values must be kept nowhere
  const others = statements.filter(({ sql }) => sql !== statement.sql);
  statements = [statement, ...others].slice(0, keptStatements);
  stored.set(statements);
  listStatements();
}

function listStatements() {
  const labels = statements.map(({ sql }) => plainText(sql.slice(0, 100).replace(/\s+/g, ' ').trim()));
  earlier.replaceChildren(...['History', ...labels].map((label) => element('option', '', label)));
  earlier.disabled = statements.length === 0;
}

/** Puts a statement in the box, for the user to run. What was there goes to the history. */
export function offerStatement(sql) {
  if (editor.value.trim()) remember({ sql: editor.value, params: params.value });
  location.hash = '#sql';
  edit({ sql, params: '' });
  editor.focus();
}

function isParameters(text) {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

function run() {
  const statement = { sql: editor.value, params: params.value.trim() };
  if (!statement.sql.trim()) return;
  if (statement.params && !isParameters(statement.params)) {
    params.setCustomValidity('Write a JSON array, such as ["ann", 7], or an object for parameters with names.');
    params.reportValidity();
    return;
  }
  remember(statement);
  query?.feed.stop();
  query = new Query(statement, repaint);
  query.feed.start();
  grid.clear();
  paint();
}

function state() {
  if (query.finished) return 'Done';
  if (query.stalled && query.feed.state === 'open') return 'Stalled';
  const live = query.caughtUp ? 'Live' : 'Catching up';
  return { open: query.resumable ? live : 'Running', waiting: 'Reconnecting', stopped: 'Stopped', failed: 'Failed' }[query.feed.state];
}

function summary() {
  const progress = query.statements > (query.done ? 1 : 0) && `${counted(query.statements, 'statement')} done`;
  return [progress, resultSummary()].filter(Boolean).join(', ');
}

function resultSummary() {
  const { rows, total, columns, elapsed } = query;
  if (query.truncated) return `first ${counted(total, 'row')} only: the result has more`;
  if (query.done) return columns.length > 0 ? `${counted(total, 'row')} in ${duration(elapsed)}` : `in ${duration(elapsed)}`;
  if (total > rows.length) return `${query.sorted ? 'first' : 'newest'} ${count(rows.length)} of ${counted(total, 'row')}`;
  if (total === 0 && !query.caughtUp) return '';
  return counted(total, 'row') + (query.resumable || query.feed.running ? '' : ', incomplete');
}

function outcome() {
  if (state() === 'Stopped' && query.columns.length === 0) return [element('p', '', 'If the statement writes, it may still commit.')];
  if (state() !== 'Done' && state() !== 'Live') return [];
  if (query.columns.length > 0) return [element('p', '', query.done ? 'No rows.' : 'No rows yet.')];
  if (query.statements > 1) return [element('p', '', 'The script is done.')];
  const { first, last, skipped, erased } = query.done.receipt ?? {};
  if (erased > 0) return [element('p', '', `Erased ${counted(Number(erased), 'row')}.`)];
  const written = last > 0 ? `Committed ${counted(last - first + 1, 'change')}, through number ${count(last)}.` : 'The statement is done.';
  return [element('p', '', written, skipped > 0 && ` Skipped ${counted(skipped, 'row')}.`)];
}

function examples() {
  const relation = catalog.relations.find((r) => r.kind === 'stream') ?? catalog.relations[0];
  const from = relation && quoteName(relation.name);
  const key = relation ? routingKey(relation).map((name) => `${quoteName(name)}, `).join('') : '';
  const offered = relation
    ? [`SELECT * FROM ${from} LIMIT 100`, `STREAM SELECT ${key}count(*) FROM ${from} GROUP BY ALL ORDER BY count(*) DESC`]
    : ['CREATE STREAM clicks (page TEXT, ms INTEGER) KEY (page)'];
  return [element('p', '', 'Write a statement, or start from one of these:'),
    ...offered.map((sql) => element('p', 'example', button(shownText(sql), () => offerStatement(sql))))];
}

function failure() {
  const { problem, state: feedState } = query.feed;
  if (feedState === 'open') return query.stalled;
  if (feedState !== 'failed') return null;
  if (!(problem instanceof Unanswered) || query.columns.length > 0 && !query.script) return problem;
  return new Problem('outcome_unknown', `${problem.message} If the statement writes, check whether it did before you run it again.`);
}

const view = ({ raw, was, changed }) => ({ cells: cells(raw), before: was && cells(was), changed });

function paint() {
  if (!query) {
    grid.show({ columns: [], rows: [], blank: catalog.loaded ? examples() : [] });
    return;
  }
  showState(byId('sql-state'), state());
  update(byId('sql-count'), summary());
  const problem = failure();
  showProblem(byId('sql-problem'), problem, problem?.code === 'unauthorized' && button('Enter a token', () => askForToken()));
  stop.disabled = !query.feed.running;
  grid.show({ columns: query.columns, rows: query.rows, view, follows: query.resumable && !query.sorted, blank: outcome() });
}

export const showSQL = paint;

byId('sql-form').addEventListener('submit', (event) => {
  event.preventDefault();
  run();
});
byId('page-sql').addEventListener('keydown', (event) => {
  if (event.isComposing) return;
  if (event.key === 'Escape') query?.feed.stop();
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    event.stopPropagation();
    run();
  }
}, { capture: true });
stop.addEventListener('click', () => query.feed.stop());
params.addEventListener('input', () => params.setCustomValidity(''));
earlier.addEventListener('change', () => {
  const chosen = statements[earlier.selectedIndex - 1];
  if (chosen) edit(chosen);
});

if (navigator.platform.startsWith('Mac')) byId('sql-shortcut').textContent = '⌘ Enter';
if (statements.length > 0) edit(statements[0]);
listStatements();
