// The list of relations.

import { catalog } from './catalog.js';
import { byId, element, update } from './dom.js';
import { listedLines } from './limits.js';
import { sparkline } from './plot.js';
import { count, rate } from './quantities.js';
import { placeIn } from './tail-panel.js';
import { plainText, shownText } from './text.js';

const list = byId('relations');
const filter = byId('filter');
let items = new Map(); // by name; a link lasts, and so does the focus on it
let current = null;

function item(name) {
  const link = element('a', '', element('span', 'name', shownText(name)), element('span', 'rate'), element('small', ''), element('span', 'spark'));
  link.title = plainText(name);
  return element('li', '', link);
}

function fill({ firstChild: link }, relation) {
  const [, speed, kind, spark] = link.children;
  const perSecond = relation.rates.at(-1)?.perSecond ?? 0;
  link.href = placeIn(relation.name);
  link.ariaCurrent = relation.name === current ? 'page' : null;
  update(speed, perSecond > 0 && `${rate(perSecond)}/s`);
  update(kind, relation.kind, relation.retired === true && ', retired', Boolean(catalog.stallBehind(relation.name)) && element('span', 'bad', ', stalled'));
  update(spark, relation.rates.slice(-30).some((sample) => sample.perSecond > 0) && sparkline(relation.rates));
}

function draw() {
  const wanted = filter.value.trim().toLowerCase();
  const matches = catalog.relations.filter(({ name }) => name.toLowerCase().includes(wanted));
  const listed = matches.slice(0, listedLines);
  items = new Map(listed.map(({ name }) => [name, items.get(name) ?? item(name)]));
  const kept = new Set(items.values());
  for (const old of [...list.children]) if (!kept.has(old)) old.remove();
  listed.forEach((relation, i) => {
    const drawn = items.get(relation.name);
    fill(drawn, relation);
    if (list.children[i] !== drawn) list.insertBefore(drawn, list.children[i] ?? null);
  });
  const more = matches.length - listed.length;
  update(byId('relations-note'), more > 0 && `${count(more)} more. Type a name to find one.`, wanted !== '' && matches.length === 0 && 'None matches.');
}

/** Marks the relation that is on show, or none for null. */
export function markRelation(name) {
  const moved = name !== current;
  current = name;
  draw();
  if (moved && items.has(name)) list.scrollLeft = items.get(name).offsetLeft - list.offsetLeft - 48;
}

filter.addEventListener('input', draw);

byId('sidebar').addEventListener('keydown', (event) => {
  const stops = [filter, ...list.querySelectorAll('a')];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else if (event.key === 'Enter' && event.target === filter) stops[1]?.click();
  else return;
  event.preventDefault();
});
