// The dialog that adds typed rows or a file to a relation, and gives the commands that do the same.

import { tokenButton } from './actions.js';
import { post } from './api.js';
import { catalog, timersTable } from './catalog.js';
import { csvToJSON } from './csv.js';
import { button, byId, element, update } from './dom.js';
import { fileBytes } from './limits.js';
import { Problem, showProblem, Unanswered, unknownOutcome } from './problem.js';
import { committed, size } from './quantities.js';
import { shownText } from './text.js';
import { currentToken } from './token.js';
import { parseType } from './types.js';

const [dialog, editor, picker] = ['add', 'add-rows', 'add-file'].map(byId);
let relation = null;
let offered = ''; // the example that was last put in the box
let sending = false;

export const takesRows = (described) =>
  !(described.derived || described.owner || described.retired || described.name === timersTable || catalog.parksIn(described));

function exampleValue(type) {
  const now = new Date().toISOString();
  const values = {
    TEXT: 'text', BOOLEAN: true, DATE: now.slice(0, 10), TIME: now.slice(11, 19), INTERVAL: '1 day', UUID: '00000000-0000-4000-8000-000000000001',
    TIMESTAMP: now, TIMESTAMPTZ: now, TIMESTAMP_NS: now, BLOB: '', JSON: {}, STRUCT: {}, MAP: {}, LIST: [], DECIMAL: 0,
    BYTES: btoa('\0'.repeat(Number(/^BYTES\((\d+)/.exec(type)?.[1] ?? 0))),
  };
  return values[parseType(type).kind] ?? 1;
}

const exampleRow = ({ columns }) => `{${columns.map(({ name, type }) => `${JSON.stringify(name)}: ${JSON.stringify(exampleValue(type))}`).join(', ')}}`;

// In the path, a name such as ".." or "a/b" would not survive the browser, or a proxy.
const rowsPath = ({ name }) => (/^\w+$/.test(name) ? `v1/relations/${name}/rows` : `v1/relations/-/rows?relation=${encodeURIComponent(name)}`);

const shellWord = (text) => (/^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function commands() {
  const base = new URL('.', location).href;
  const row = shellWord(exampleRow(relation));
  const target = `--url ${shellWord(base.slice(0, -1))} ${relation.name.startsWith('-') ? '-- ' : ''}${shellWord(relation.name)}`;
  const curl = currentToken() ? 'echo "Authorization: Bearer $LEAT_TOKEN" | curl -H @-' : 'curl';
  return [`printf '%s\\n' ${row} | leat append ${target}`, `leat ingest ${target} rows.csv`, `${curl} ${shellWord(base + rowsPath(relation))} -d ${row}`];
}

function commandLine(command) {
  const copy = button('Copy', async () => {
    copy.textContent = await navigator.clipboard.writeText(command).then(() => 'Copied', () => 'Not allowed');
  });
  return element('li', '', element('code', '', shownText(command)), Boolean(navigator.clipboard) && copy);
}

function tell(words, problem) {
  update(byId('add-outcome'), words);
  showProblem(byId('add-problem'), problem, tokenButton(problem));
}

export function offerRows(described) {
  // What was typed stays for as long as the relation is the same.
  if (relation?.name !== described.name || editor.value === offered) editor.value = offered = exampleRow(described);
  relation = described;
  update(byId('add-title'), 'Add rows to ', shownText(relation.name));
  byId('add-commands').replaceChildren(...commands().map(commandLine));
  byId('add-token-note').hidden = !currentToken();
  tell('', null);
  dialog.showModal();
}

async function send(read) {
  if (sending) return;
  sending = true;
  tell('Sending…', null);
  try {
    const body = await read();
    if (!body.trim()) throw new Problem('invalid', 'There are no rows.');
    tell(committed(await post(rowsPath(relation), body)), null);
  } catch (problem) {
    tell('', problem instanceof Unanswered ? unknownOutcome(problem) : problem);
  }
  sending = false;
}

async function readFile(file) {
  if (file.size > fileBytes) throw new Problem('too_large', `The file is above ${size(fileBytes)}: load it with leat ingest.`);
  const text = await file.arrayBuffer().then((bytes) => new TextDecoder('utf-8', { fatal: true }).decode(bytes)).catch(() => {
    throw new Problem('invalid', 'The file cannot be read as UTF-8 text: load it with leat ingest.');
  });
  return /\.[ct]sv$/i.test(file.name) ? csvToJSON(text, relation) : text;
}

byId('add-form').addEventListener('submit', (event) => {
  event.preventDefault();
  send(() => editor.value);
});
editor.addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) byId('add-form').requestSubmit();
});
byId('add-pick').addEventListener('click', () => picker.click());
picker.addEventListener('change', () => {
  const [file] = picker.files;
  if (file) send(() => readFile(file));
  picker.value = '';
});
