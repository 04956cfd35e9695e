// The live tail of the relation on show.

import { tokenButton } from './actions.js';
import { offerRows, takesRows } from './add-rows.js';
import { catalog, generationOf } from './catalog.js';
import { button, byId, element, throttled, update } from './dom.js';
import { hasEntities } from './entity-panel.js';
import { problemIn, stateOf } from './feed-state.js';
import { Grid } from './grid.js';
import { closeInspector, inspect } from './inspector.js';
import { cells, unquote } from './json.js';
import { keyOf, nullKey, routingKey, selectionOf } from './keys.js';
import { pausedTails, tailRows } from './limits.js';
import { showProblem, showState } from './problem.js';
import { count, counted } from './quantities.js';
import { relationLink } from './route.js';
import { Tail } from './tail.js';
import { plainText } from './text.js';
import { troublesOf } from './troubles.js';

const leading = [
  { name: 'seq', family: 'exact', className: 'meta' },
  { name: 'time', type: 'UTC', family: 'text', className: 'meta time' },
  { name: 'op', family: 'text', className: 'meta op' },
];

const [keyInput, startChoice, pause] = ['tail-key', 'tail-start', 'tail-pause'].map(byId);
const grid = new Grid(byId('tail'), open);
const repaint = throttled(paint);
const paused = new Map(); // by name, the tails that were left paused, as {generation, key, tail, skipped, place}
let relation = null;
let key = null;
let tail = null; // null while no relation is on show
let skipped = 0; // changes that the relation holds from before the tail's start
let chosenStart = startChoice.value;
let gapShown = false; // the table has been brought to the gap that a pause left
let layout = { of: null, own: [], columns: [] };

function follow(start) {
  tail?.feed.stop();
  skipped = (start.from ?? relation.last + 1) - relation.first;
  tail = new Tail(relation.name, selectionOf(relation, key), { ...start, cursor: relation.cursor }, repaint);
  tail.feed.start();
  grid.clear();
  paint();
}

function restart() {
  follow({ from: { recent: Math.max(relation.last + 1 - tailRows, relation.first), start: relation.first }[startChoice.value] });
}

function showKey() {
  const names = routingKey(relation).map(plainText);
  const hint = key === nullKey ? 'NULL' : (names.length > 1 ? `[${names.join(', ')}]` : names[0]);
  keyInput.value = key === nullKey ? '' : key ?? '';
  keyInput.disabled = byId('tail-apply').disabled = names.length === 0;
  keyInput.placeholder = names.length === 0 ? 'No routing key' : `Key: ${hint}`;
  keyInput.title = names.length > 1 ? 'A JSON array, such as ["SEA", 7]' : '';
  byId('tail-all').hidden = key === null;
}

/** Follows a relation, by one key unless that is null. If it does so already it goes on, and if it was left paused it is still. */
export function showTail(described, wanted) {
  const same = tail && relation.name === described.name && generationOf(relation) === generationOf(described) && key === wanted;
  if (!same) hideTail();
  [relation, key] = [described, wanted];
  if (same) {
    repaint();
    return;
  }
  showKey();
  const left = paused.get(relation.name);
  paused.delete(relation.name);
  if (left?.generation === generationOf(relation) && left.key === key) {
    ({ tail, skipped } = left);
    gapShown = true;
    paint();
    grid.place = left.place;
  } else {
    // An entity's events make sense only together.
    startChoice.value = hasEntities(relation) && key !== null ? 'start' : chosenStart;
    restart();
  }
}

export function hideTail() {
  if (tail?.feed.state === 'stopped') {
    paused.set(relation.name, { generation: generationOf(relation), key, tail, skipped, place: grid.place });
    if (paused.size > pausedTails) paused.delete(paused.keys().next().value);
  }
  tail?.feed.stop();
  tail = null;
}

/** Returns the link to a relation as it was left: with the key of its paused tail, or of the last one on show. */
export function placeIn(name) {
  return relationLink(name, name === relation?.name ? key : paused.get(name)?.key);
}

/** Cuts a commit's time to milliseconds, and leaves out the date if it is today's. */
function brief(time) {
  const [date, clock] = time.slice(0, 23).split('T');
  return new Date().toISOString().startsWith(date) ? clock : `${date} ${clock}`;
}

/** Returns the columns to show. A parked change's error comes before its rows, which would push it out of sight. */
function layoutOf(columns) {
  const own = catalog.parksIn(relation) ? columns.toSorted((a, b) => (a.family === 'json') - (b.family === 'json')) : columns;
  return { of: columns, own, columns: own.length > 0 ? [...leading, ...own] : [] };
}

/** Lays a change out under the columns on show, which after a migration are not its own. */
function view(shown, { line, columns, first, last }) {
  if (!line) return { note: `Changes ${count(first)} to ${count(last)} are not shown. Open this line to page through them.` };
  const spread = (raw) => {
    const values = cells(raw);
    const row = columns === shown ? values : shown.map((column) => values[columns.indexOf(column)] ?? 'null');
    return [line.seq, brief(unquote(line.ts)), line.op, ...row];
  };
  return { cells: spread(line.row), before: line.old && spread(line.old), tone: line.op };
}

const state = () => (tail.feed.state === 'stopped' ? 'Paused' : stateOf(tail));

const fromTheStart = () => {
  startChoice.value = 'start';
  restart();
};

function blank() {
  if (state() !== 'Live') return [];
  const what = key === null ? 'No changes' : 'No changes with this key';
  const adds = key === null && takesRows(relation);
  if (skipped === 0) return [element('p', '', `${what} yet.`), adds && button('Add rows or load a file', () => offerRows(relation))];
  return [element('p', '', `${what} after number ${count(relation.first + skipped - 1)}.`), button('Look from the start', fromTheStart)];
}

function paint() {
  if (!tail) return;
  const { beforeGap, gap, changes, total, feed } = tail;
  const held = beforeGap.length + changes.length;
  if (layout.of !== tail.columns) layout = layoutOf(tail.columns);
  showState(byId('tail-state'), state());
  update(byId('tail-count'), total > held && `${gap ? '' : 'newest '}${count(held)} of `, counted(total, 'change'));
  // The relation's own heading tells of a stall that the store's status has.
  const told = state() === 'Stalled' && troublesOf(relation).some(({ kind }) => kind === 'stalled');
  showProblem(byId('tail-problem'), !told && problemIn(tail), feed.state === 'failed' && button('Start again', restart), tokenButton(feed.problem));
  update(pause, feed.state === 'stopped' ? 'Resume' : 'Pause');
  pause.disabled = feed.state === 'failed';
  grid.show({
    columns: layout.columns, rows: [...beforeGap, ...gap ? [gap] : [], ...changes], view: view.bind(null, layout.own),
    follows: true, dropped: total - held, droppedAt: gap ? beforeGap.length : 0, blank: blank(),
  });
  if (gap && !gapShown) grid.reveal(beforeGap.length);
  gapShown = Boolean(gap);
}

function open({ line, columns, first }) {
  if (!line) {
    follow({ from: first, pausesWhenFull: true });
    grid.place = { top: 0, atEnd: false };
    return;
  }
  const label = hasEntities(relation) ? 'Open this entity' : 'Follow this key';
  const actions = routingKey(relation).length === 0 ? [] : [button(label, () => {
    closeInspector();
    location.hash = relationLink(relation.name, keyOf(relation, columns, line.row));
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
byId('tail-all').addEventListener('click', () => {
  location.hash = relationLink(relation.name);
  keyInput.focus();
});
startChoice.addEventListener('change', () => {
  chosenStart = startChoice.value;
  restart();
});
pause.addEventListener('click', () => {
  if (tail.feed.running) tail.feed.stop();
  else tail.resume();
  paint();
});
