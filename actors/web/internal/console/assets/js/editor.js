// The box for a statement and its parameters, and the statements that it has held.

import { byId, element } from './dom.js';
import { remembered } from './remembered.js';
import { plainText } from './text.js';

const keptStatements = 20;
const [editor, params, earlier] = ['sql', 'sql-params', 'sql-history'].map(byId);
const stored = remembered('statements', 'sessionStorage');
let statements = stored.get() ?? []; // newest first, as {sql, params, draft}

const erases = ({ sql }) => /\berase\b/i.test(sql); // its values must be kept nowhere

function edit(statement) {
  editor.value = statement.sql;
  params.value = statement.params;
  params.setCustomValidity('');
}

function remember(statement) {
  const others = statements.filter(({ sql, params: given }) => sql !== statement.sql || given !== statement.params);
  statements = (erases(statement) && !statement.draft ? others : [statement, ...others]).slice(0, keptStatements);
  stored.set(statements.filter((kept) => !erases(kept)));
  list();
}

function list() {
  const labels = statements.map(({ sql, draft }) => (draft ? 'Draft: ' : '') + plainText(sql.slice(0, 100).replace(/\s+/g, ' ').trim()));
  earlier.replaceChildren(...['History', ...labels].map((label) => element('option', '', label)));
  earlier.disabled = statements.length === 0;
}

const typed = () => ({ sql: editor.value, params: params.value.trim() });

/** Puts what has been typed and not run in the history, before something takes its place. */
function keepDraft() {
  const draft = typed();
  const known = statements.some(({ sql, params: given }) => sql === draft.sql && given === draft.params);
  if (draft.sql.trim() && !known) remember({ ...draft, draft: true });
}

/** Puts a statement in the box, for the user to run. */
export function offerStatement(sql) {
  keepDraft();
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

/** Returns the statement to run, which goes in the history, or null if there is none or it needs correcting. */
export function takeStatement() {
  const statement = typed();
  if (!statement.sql.trim()) return null;
  if (statement.params && !isParameters(statement.params)) {
    params.setCustomValidity('Write a JSON array, such as ["ann", 7], or an object for parameters with names.');
    params.reportValidity();
    return null;
  }
  remember(statement);
  return statement;
}

params.addEventListener('input', () => params.setCustomValidity(''));
editor.addEventListener('input', () => { earlier.selectedIndex = 0; });
earlier.addEventListener('change', () => {
  const chosen = statements[earlier.selectedIndex - 1];
  if (!chosen) return;
  keepDraft();
  edit(chosen);
  earlier.selectedIndex = statements.indexOf(chosen) + 1;
});

if (statements.length > 0) edit(statements[0]);
list();
