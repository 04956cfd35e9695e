// Draws relations, views, transforms and named subscriptions as boxes, and the flow of changes as lines.

import { catalog, knowsLag } from './catalog.js';
import { byId, element, link, svg, update } from './dom.js';
import { layOut } from './layers.js';
import { listedLines } from './limits.js';
import { count, duration, rate } from './quantities.js';
import { placeIn } from './tail-panel.js';
import { plainText, shownText } from './text.js';

// In pixels. A narrow window gets an indented list, with its lines in the margin.
const height = 66;
const rowStep = height + 14;
const [leastWidth, mostWidth, columnGap, indent] = [168, 230, 48, 24];

/** Returns the nodes to draw, as {name, kind, relation, derived, from, to}, and how many are left out. */
function graph(troubled) {
  const all = [
    ...catalog.relations.map((relation) => ({ name: relation.name, kind: relation.kind, relation, derived: catalog.findDerived(relation.name) })),
    ...catalog.derived.filter(({ kind }) => kind === 'transform' || kind === 'subscription')
      .map((derived) => ({ name: derived.name, kind: derived.work ? 'shared subscription' : derived.kind, derived })),
  ];
  const worth = (node) => 2 * troubled.has(node.name) + Boolean(node.derived || node.relation.dependents);
  const drawn = new Set(all.toSorted((a, b) => worth(b) - worth(a)).slice(0, listedLines));
  const nodes = new Map(all.filter((node) => drawn.has(node)).map((node) => [node.name, Object.assign(node, { from: [], to: [] })]));
  const join = (from, to) => {
    if (!from || !to) return; // it is not drawn, or is outside the token's scope
    from.to.push(to);
    to.from.push(from);
  };
  for (const node of nodes.values()) {
    for (const source of new Set(node.derived?.sources)) join(nodes.get(source), node);
    join(node, nodes.get(node.derived?.into));
  }
  return { nodes: [...nodes.values()], leftOut: all.length - nodes.size };
}

const perSecond = ({ relation, derived }) => (relation ? relation.rates.at(-1)?.perSecond ?? 0 : derived.perSecond);

/** Returns a tone and the words for how a node is doing. */
function health({ name, kind, relation, derived }, troubled) {
  const lag = derived?.work?.pending ?? derived?.lag;
  const age = derived?.lagMilliseconds >= 1000 ? ` (${duration(Math.round(derived.lagMilliseconds / 1000) * 1000)})` : '';
  const behind = lag > 0 ? `lag ${count(lag)}${age}` : '';
  const both = (words) => [words, behind].filter(Boolean).join(', ');
  if (derived?.stalled) return ['bad', both('stalled')];
  if (derived?.work?.parked > 0) return ['bad', both(`${count(derived.work.parked)} parked`)];
  if (troubled.get(name) === 'held') return ['busy', 'retention held back'];
  if (troubled.has(name)) return ['bad', troubled.get(name).replaceAll('_', ' ')];
  if (catalog.stallBehind(name)) return ['busy', 'waits for a stall'];
  if (behind) return [age ? 'busy' : '', behind];
  if (kind === 'view') return ['', 'stores no rows'];
  if (knowsLag(derived)) return ['good', 'up to date'];
  return ['', relation ? `last change ${count(relation.last)}` : ''];
}

function box(node, troubled, narrow) {
  const { x, y, width } = node;
  const sources = node.from.map(({ name }) => plainText(name)).join(', ');
  const [tone, words] = health(node, troubled);
  const made = link(node.relation ? placeIn(node.name) : '#subscribers',
    element('span', 'name', shownText(node.name)),
    element('span', 'rate', perSecond(node) > 0 && `${rate(perSecond(node))}/s`),
    element('small', '', node.kind, narrow && node.from.length > 1 && ` of ${sources}`),
    element('span', `health ${tone}`, words));
  made.className = node.relation ? 'node' : 'node consumer';
  made.title = plainText(node.name) + (sources && `, fed by ${sources}`);
  Object.assign(made.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return made;
}

/** Returns the path from the right of a box. lane keeps apart the lines that leave one column. */
function across(from, to, lane) {
  const [start, end, bend] = [from.y + height / 2, to.y + height / 2, from.x + from.width + 12 + 6 * (lane % 4)];
  const turn = 6 * Math.sign(end - start);
  return `M${from.x + from.width},${start} H${bend - 6} q6,0 6,${turn} V${end - turn} q0,${turn} 6,${turn}`;
}

/** Returns the path down from a box in the list, or null if another box is in the way. */
function down(from, to, nodes) {
  const clear = to.row > from.row && nodes.slice(from.row + 1, to.row).every(({ column }) => column > from.column);
  return clear ? `M${from.x + indent / 2},${from.y + height / 2} V${to.y + height / 2 - 6} q0,6 6,6` : null;
}

const tones = ['idle', 'flowing', 'bad']; // each is drawn over those before it

function lines(nodes, narrow) {
  const all = nodes.filter(({ to }) => to.length > 0).flatMap((from, lane) => from.to.map((to) => ({
    path: narrow ? down(from, to, nodes) : across(from, to, lane),
    tone: to.derived?.stalled ? 2 : Number(perSecond(from) > 0 && perSecond(to) > 0),
    end: to.x,
  })));
  return all.filter(({ path }) => path).sort((a, b) => a.tone - b.tone)
    .map(({ path, tone, end }) => svg('path', { class: tones[tone], d: `${path} H${end} m-6,-4 l6,4 l-6,4` }));
}

/** Draws the store. troubles marks the nodes that it names. */
export function drawDiagram(troubles) {
  const troubled = new Map(troubles.toReversed().map(({ name, kind }) => [name, kind]));
  const { nodes, leftOut } = graph(troubled);
  const canvas = byId('diagram-canvas');
  const room = byId('diagram').clientWidth - 2 * canvas.offsetLeft;
  const narrow = room < 3 * leastWidth;
  const laidOut = layOut(nodes, narrow ? 1 : Math.floor((room + columnGap) / (leastWidth + columnGap)));
  const columns = Math.max(0, ...laidOut.map(({ column }) => column)) + 1;
  const width = Math.floor(Math.min(Math.max((room + columnGap) / columns - columnGap, leastWidth), mostWidth));
  for (const node of laidOut) {
    node.x = node.column * (narrow ? indent : width + columnGap);
    node.y = node.row * rowStep;
    node.width = narrow ? Math.max(room - node.x, leastWidth) : width;
  }

  update(canvas, svg('svg', { 'aria-hidden': true }, ...lines(laidOut, narrow)), ...laidOut.map((node) => box(node, troubled, narrow)));
  canvas.style.height = `${Math.max(0, ...laidOut.map(({ y }) => y + height))}px`;
  update(byId('diagram-note'), leftOut > 0 ? `${count(leftOut)} more are not drawn.` : 'Rates are changes a second. Lag is changes still to take.');
}
