// One relation: its throughput, its schema and its tail.

import { offerRows, takesRows } from './add-rows.js';
import { catalog, timersTable } from './catalog.js';
import { byId, element, update } from './dom.js';
import { offerStatement } from './editor.js';
import { hasEntities, hideEntity, showEntity } from './entity-panel.js';
import { emptyStore } from './overview-page.js';
import { Plot } from './plot.js';
import { count, counted, duration, size } from './quantities.js';
import { currentRoute } from './route.js';
import { hideTail, placeIn, showTail } from './tail-panel.js';
import { shownText } from './text.js';
import { timersQuery } from './timers-page.js';
import { showTroubles, troublesOf } from './troubles.js';
import { quoteName } from './types.js';

const plot = new Plot(byId('plot'), byId('plot-reading'));
let shown = null;

const tag = (text) => element('span', 'tag', text);

function holder({ kind, name, from, overdue }) {
  if (!name) return `each ${kind}, after its snapshot`;
  return `${kind} ${name}, from ${count(from)}${overdue ? ` (${count(overdue)} overdue)` : ''}`;
}

function facts(relation) {
  return [
    ['Last change', count(relation.last)],
    ['Oldest held', relation.first > relation.last ? 'none' : count(relation.first)],
    ['Stored', size(relation.bytes)],
    ['Segments', count(relation.segments)],
    ...relation.erased ? [['Erased', count(relation.erased)]] : [],
    ...relation.retention_ns ? [['Retention', duration(relation.retention_ns / 1e6)]] : [],
    ...relation.retention_bytes ? [['Size limit', size(relation.retention_bytes)]] : [],
    ...relation.holds ? [['History held by', shownText(relation.holds.map(holder).join('; '))]] : [],
    ...relation.iceberg ? [['Iceberg table', shownText(relation.iceberg)]] : [],
  ].map(([name, value]) => element('div', '', element('dt', '', name), element('dd', '', value)));
}

/** Returns a relation's constraints, and its unique indexes in the same form. */
function rules({ constraints = [], dependents = [] }) {
  return [...constraints, ...dependents.filter((d) => d.unique).map(({ name, columns }) => ({ name, unique: columns }))];
}

/** Returns the SQL that says more of a relation than its columns do: its query, or its constraints. */
function definition(relation) {
  const rule = ({ unique, check }) => (unique ? `UNIQUE (${unique.map(quoteName).join(', ')})` : `CHECK (${check})`);
  const sql = relation.derived?.sql || rules(relation).map((c) => `${quoteName(c.name)}: ${rule(c)}`).join('\n');
  return sql ? element('p', 'definition', shownText(sql, { lines: true })) : null;
}

function schema(relation) {
  const roles = [
    [relation.axis ? 'entity' : 'key', relation.key ?? []],
    ['primary key', relation.primary_key ?? []],
    ['identity', relation.identity ?? []],
    ['axis', [relation.axis]],
    ['unique', rules(relation).filter(({ unique }) => unique?.length === 1).map(({ unique }) => unique[0])],
  ];
  return element('table', '', element('tbody', '', ...relation.columns.map(({ name, type, not_null: notNull, default: value }) => {
    const heading = element('th', '', shownText(name));
    heading.scope = 'row';
    return element('tr', '', heading,
      element('td', 'type', shownText(type), notNull === true && ' NOT NULL', Boolean(value) && shownText(` DEFAULT ${value}`)),
      element('td', 'tags', ...roles.filter(([, names]) => names.includes(name)).map(([role]) => tag(role))));
  })));
}

function absence(name) {
  if (!catalog.loaded) return [];
  if (name !== null) return [element('h1', '', 'No such relation'), element('p', '', 'The store has nothing named ', element('code', '', shownText(name)), '.')];
  return emptyStore();
}

/** Shows the route's relation, or else the last one shown or the first there is. Returns its name, or null. */
export function showRelation({ name }) {
  const relation = name === null ? catalog.find(shown?.name ?? '') ?? catalog.relations[0] : catalog.find(name);
  byId('relation').hidden = !relation;
  byId('no-relation').hidden = Boolean(relation);
  if (!relation) {
    hideRelation();
    update(byId('no-relation'), ...absence(name));
    return null;
  }
  if (name === null) history.replaceState(null, '', placeIn(relation.name));
  const { key } = currentRoute();
  shown = relation;
  update(byId('relation-name'), shownText(relation.name));
  update(byId('relation-tags'), tag(relation.kind), relation.retired === true && tag('retired'),
    Boolean(relation.owner) && tag(shownText(`written by ${relation.owner}`)));
  byId('relation-add').hidden = !takesRows(relation);
  showTroubles(byId('relation-troubles'), troublesOf(relation), relation.name);
  update(byId('relation-facts'), ...facts(relation));
  update(byId('schema'), schema(relation), definition(relation));
  update(byId('schema-count'), counted(relation.columns.length, 'column'));
  const plain = relation.kind === 'view';
  byId('relation-plain').hidden = !plain;
  const entity = hasEntities(relation) && typeof key === 'string';
  byId('relation-tail').hidden = plain;
  byId('relation-throughput').hidden = plain || entity;
  byId('entity').hidden = !entity;
  update(byId('tail-title'), entity ? 'Events' : 'Live tail');
  if (entity) showEntity(relation, key);
  else hideEntity();
  if (plain) {
    hideTail();
  } else {
    plot.show(relation.rates);
    showTail(relation, key);
  }
  return relation.name;
}

export function hideRelation() {
  hideTail();
  hideEntity();
}

byId('relation-add').addEventListener('click', () => offerRows(shown));
byId('relation-query').addEventListener('click', () => {
  if (shown.name === timersTable) {
    offerStatement(`${timersQuery} LIMIT 100`);
    return;
  }
  const newest = shown.kind === 'stream' ? ' ORDER BY _leat_seq DESC' : '';
  offerStatement(`SELECT * FROM ${quoteName(shown.name)}${newest} LIMIT 100`);
});
