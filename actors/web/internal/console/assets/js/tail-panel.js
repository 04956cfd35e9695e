// The live tail of the relation on show.

import { generationOf, routingKey } from './catalog.js';
import { button, byId, element, throttled, update } from './dom.js';
import { Grid } from './grid.js';
import { closeInspector, inspect } from './inspector.js';
import { cells, unquote } from './json.js';
import { tailRows } from './limits.js';
import { showProblem, showState } from './problem.js';
import { count, counted } from './quantities.js';
import { relationLink } from './route.js';
import { Tail } from './tail.js';
import { plainText } from './text.js';

const leading = [
  { name: 'seq', family: 'exact', className: 'meta' },
  { name: 'time', type: 'UTC', family: 'text', className: 'meta time' },
  { name: 'op', family: 'text', className: 'meta op' },
];

const [keyInput, startChoice, pause] = ['tail-key', 'tail-start', 'tail-pause'].map(byId);
const grid = new Grid(byId('tail'), open);
const repaint = throttled(paint);
let relation = null;
let key = null;
let tail = null;
let skipped = 0; // changes that the relation holds from before the tail's start
let layout = { of: null, columns: [] };
let away = false; // the tail was stopped because another page is on show

function restart() {
  tail?.feed.stop();
  const from = { recent: Math.max(relation.last + 1 - tailRows, relation.first), start: relation.first }[startChoice.value];
  skipped = (from ?? relation.last + 1) - relation.first;
  tail = new Tail(relation.name, key, { from, cursor: relation.cursor }, repaint);
  tail.feed.start();
  grid.clear();
  paint();
}

/** Follows a relation, by one key unless that is null. If it does so already, it goes on. */
export function showTail(described, wanted) {
  const same = relation?.name === described.name && generationOf(relation) === generationOf(described) && key === wanted;
  [relation, key] = [described, wanted];
  if (!same || away) {
    const names = routingKey(relation).map(plainText);
    keyInput.value = key ?? '';
    keyInput.disabled = byId('tail-apply').disabled = names.length === 0;
    keyInput.placeholder = names.length === 0 ? 'No routing key' : `Key: ${names.length > 1 ? `[${names.join(', ')}]` : names[0]}`;
    keyInput.title = names.length > 1 ? 'A JSON array, such as ["SEA", 7]' : '';
    away = false;
    restart();
  }
}

export function hideTail() {
  tail?.feed.stop();
  away = true;
}

/** Cuts a commit's time to milliseconds, and leaves out the date if it is today's. */
function brief(time) {
  const [date, clock] = time.slice(0, 23).split('T');
  return new Date().toISOString().startsWith(date) ? clock : `${date} ${clock}`;
}

/** Lays a change out under the columns on show, which after a migration are not its own. */
function view(shown, { line, columns }) {
  const spread = (raw) => {
    const values = cells(raw);
    const row = columns === shown ? values : shown.map((column) => values[columns.indexOf(column)] ?? 'null');
    return [line.seq, brief(unquote(line.ts)), line.op, ...row];
  };
  return { cells: spread(line.row), before: line.old && spread(line.old), tone: line.op };
}

function state() {
  if (tail.stalled && tail.feed.state === 'open') return 'Stalled';
  const open = tail.caughtUp ? 'Live' : 'Catching up';
  return { open, waiting: 'Reconnecting', stopped: 'Paused', failed: 'Failed' }[tail.feed.state];
}

const fromTheStart = () => {
  startChoice.value = 'start';
  restart();
};

function blank() {
  if (state() !== 'Live') return [];
  const what = key === null ? 'No changes' : 'No changes with this key';
  if (skipped === 0) return [element('p', '', `${what} yet.`)];
  return [element('p', '', `${what} after number ${count(relation.first + skipped - 1)}.`), button('Look from the start', fromTheStart)];
}

function paint() {
  const { changes, total, feed } = tail;
  if (layout.of !== tail.columns) layout = { of: tail.columns, columns: tail.columns.length > 0 ? [...leading, ...tail.columns] : [] };
  showState(byId('tail-state'), state());
  update(byId('tail-count'), total > changes.length && `newest ${count(changes.length)} of `, counted(total, 'change'));
  if (state() === 'Stalled') showProblem(byId('tail-problem'), tail.stalled);
  else showProblem(byId('tail-problem'), feed.state === 'failed' && feed.problem, button('Start again', restart));
  update(pause, feed.state === 'stopped' ? 'Resume' : 'Pause');
  pause.disabled = feed.state === 'failed';
  grid.show({
    columns: layout.columns, rows: changes, view: view.bind(null, layout.of), follows: true, dropped: total - changes.length, blank: blank(),
  });
}

function open({ line, columns }) {
  const values = cells(line.row);
  const parts = routingKey(relation).map((name) => values[columns.findIndex((column) => column.name === name)]);
  const actions = parts.length === 0 ? [] : [button('Follow this key', () => {
    closeInspector();
    location.hash = relationLink(relation.name, parts.length > 1 ? `[${parts}]` : unquote(parts[0]));
  })];
  inspect({ title: `${line.op} ${line.seq} at ${unquote(line.ts)}`, columns, raw: line.row, old: line.old, actions });
}

function applyKey() {
  const wanted = keyInput.value === '' ? null : keyInput.value;
  if (wanted === key) restart();
  else location.hash = relationLink(relation.name, wanted);
}

byId('tail-form').addEventListener('submit', (event) => {
  event.preventDefault();
  applyKey();
});
keyInput.addEventListener('input', () => {
  if (keyInput.value === '' && key !== null) applyKey();
});
startChoice.addEventListener('change', restart);
pause.addEventListener('click', () => {
  if (tail.feed.running) tail.feed.stop();
  else tail.feed.start();
});
