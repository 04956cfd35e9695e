// The choice of what to chart from a query's result.

import { barChart, lineChart } from './chart.js';
import { byId, element, update } from './dom.js';
import { cells } from './json.js';
import { plainText } from './text.js';
import { isNumeric } from './types.js';

const [toggle, across, up] = ['chart-toggle', 'chart-x', 'chart-y'].map(byId);
let result = { columns: [], rows: [] };
let listed = ''; // the columns that the choices were made for

function offer(select, indexes, chosen) {
  select.replaceChildren(...indexes.map((i) => Object.assign(element('option', '', i < 0 ? 'row number' : plainText(result.columns[i].name)), { value: i })));
  select.value = chosen;
}

/** Puts a time across if there is one, or else a label, or else the first of several numbers. */
function choose() {
  const { columns } = result;
  const all = columns.map((_, i) => i);
  const numbers = all.filter((i) => isNumeric(columns[i]));
  const x = all.find((i) => columns[i].family === 'time') ?? all.find((i) => !numbers.includes(i)) ?? (numbers.length > 1 ? 0 : -1);
  offer(across, [...all, -1], x);
  offer(up, numbers, numbers.find((i) => i !== x));
}

function draw() {
  const { columns, rows } = result;
  toggle.hidden = !columns.some(isNumeric);
  byId('chart-panel').hidden = toggle.hidden || toggle.ariaPressed !== 'true';
  if (byId('chart-panel').hidden) return;
  const [x, y] = [Number(across.value), Number(up.value)];
  const table = { columns, rows: rows.map(({ raw }) => cells(raw)) };
  const continuous = x < 0 || isNumeric(columns[x]) || columns[x].family === 'time';
  update(byId('chart'), ...(continuous ? lineChart : barChart)(table, x, y));
}

export function showChart(columns, rows) {
  result = { columns, rows };
  if (columns.length > 0 && JSON.stringify(columns) !== listed) {
    listed = JSON.stringify(columns);
    choose();
  }
  draw();
}

toggle.addEventListener('click', () => {
  toggle.ariaPressed = toggle.ariaPressed !== 'true';
  draw();
});
across.addEventListener('change', draw);
up.addEventListener('change', draw);
