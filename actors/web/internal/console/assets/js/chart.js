// Draws one column of a result against another. Only positions are rounded: a value that is written out is exact.

import { element, svg } from './dom.js';
import { unquote } from './json.js';
import { chartBars, chartLines } from './limits.js';
import { count } from './quantities.js';
import { plainText, shownValue } from './text.js';

const tick = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 4 });
const note = (words) => element('p', 'note', words);

/** Returns where a raw value lies on an axis, or NaN if it has no place, as NULL and infinity have none. */
function position(column, raw) {
  const value = column.family === 'time' ? Date.parse(unquote(raw)) : Number(unquote(raw));
  return Number.isFinite(value) ? value : NaN;
}

/** Returns the least and the greatest of some numbers, and a function that gives a number's place between them, from 0 to 100. */
function scale(numbers) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  return { low, high, at: (n) => (high > low ? (n - low) * 100 / (high - low) : 50) };
}

/** Takes a result as {columns, rows}, each row its raw values, and returns a bar for each of the first rows. */
export function barChart({ columns, rows }, x, y) {
  const drawn = rows.slice(0, chartBars);
  const lengths = drawn.map((row) => position(columns[y], row[y]) || 0);
  const { at } = scale([0, ...lengths]);
  const bars = drawn.flatMap((row, i) => {
    const bar = element('span', '');
    Object.assign(bar.style, { marginLeft: `${at(Math.min(lengths[i], 0)).toFixed(1)}%`, width: `${Math.abs(at(lengths[i]) - at(0)).toFixed(1)}%` });
    return [element('span', 'label', shownValue(columns[x], row[x])), element('span', 'length', bar), element('span', 'number', shownValue(columns[y], row[y]))];
  });
  return [element('div', 'bars', ...bars), rows.length > drawn.length && note(`The first ${count(drawn.length)} of ${count(rows.length)} rows.`)];
}

function timeTick(milliseconds, span) {
  const text = new Date(milliseconds).toISOString().replace('T', ' ');
  return span < 86_400_000 ? text.slice(11, 19) : text.slice(0, 16);
}

/** Returns a line through the rows, or one for each value of the first column of text. An x below 0 is the row's number. */
export function lineChart({ columns, rows }, x, y) {
  const points = rows.map((row, i) => ({ row, x: x < 0 ? i + 1 : position(columns[x], row[x]), y: position(columns[y], row[y]) }))
    .filter((point) => !Number.isNaN(point.x + point.y)).sort((a, b) => a.x - b.x);
  if (points.length === 0) return [note('There is nothing to draw yet.')];
  const by = x < 0 ? -1 : columns.findIndex(({ family }) => family === 'text');
  const series = [...Map.groupBy(points, ({ row }) => row[by] ?? '')].sort(([a], [b]) => (a < b ? -1 : 1));
  const drawn = series.slice(0, chartLines);
  const all = drawn.flatMap(([, line]) => line);
  const [across, up] = [scale(all.map((point) => point.x)), scale(all.map((point) => point.y))];

  // A line that ends where it starts is a dot, so that one point shows too.
  const lines = drawn.map(([, line], i) => svg('polyline', {
    class: `series-${i}`,
    points: [...line, line.at(-1)].map((point) => `${across.at(point.x).toFixed(2)},${(100 - up.at(point.y)).toFixed(2)}`).join(' '),
  }));
  const labels = (className, values, spell) => element('div', className, ...values.map((value) => element('span', '', spell(value))));
  const ticks = ({ low, high }) => [low, (low + high) / 2, high];
  const plot = element('div', 'plot',
    labels('rates', ticks(up).reverse(), tick.format),
    element('div', 'area', svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', class: 'chart' }, ...lines)),
    labels('times', ticks(across), columns[x]?.family === 'time' ? (time) => timeTick(time, across.high - across.low) : tick.format));
  plot.role = 'img';
  plot.ariaLabel = `${plainText(columns[y].name)} by ${x < 0 ? 'row number' : plainText(columns[x].name)}`;
  const legend = by >= 0 && element('p', 'legend', ...drawn.map(([raw], i) => element('span', `series-${i}`, shownValue(columns[by], raw))));
  return [plot, legend, series.length > drawn.length && note(`${count(series.length - drawn.length)} more lines are not drawn.`)];
}
