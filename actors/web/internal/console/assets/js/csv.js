// Turns plain CSV with a header into the JSON Lines that the API takes. `leat ingest` reads the other kinds.

import { Problem } from './problem.js';
import { describeColumns } from './types.js';

function refuse(row, message) {
  throw Object.assign(new Problem('invalid', `${message} The command leat ingest reads more kinds of CSV.`), { row });
}

/** Returns the field in quotes that opens at start, and where it ends. */
function quotedField(text, start, row) {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 2)) {
    if (text[at + 1] !== '"') return [text.slice(start + 1, at).replaceAll('""', '"'), at + 1];
  }
  return refuse(row, 'A quote is not closed.');
}

/** Gives each record's fields. One that is empty and has no quotes is null. */
function* records(text, delimiter) {
  const bare = new RegExp(`[^${delimiter}\\r\\n]*`, 'y');
  for (let at = 0, row = 0, fields = []; at < text.length || fields.length > 0; at++) {
    let field;
    if (text[at] === '"') {
      [field, at] = quotedField(text, at, row);
    } else {
      bare.lastIndex = at;
      field = bare.exec(text)?.[0] || null;
      at += field?.length ?? 0;
    }
    fields.push(field);
    if (text[at] === delimiter) continue;
    if (text.startsWith('\r\n', at)) at++;
    if (at < text.length && text[at] !== '\n') refuse(row, 'A field is followed by neither a delimiter nor the end of its line.');
    yield fields;
    fields = [];
    row++;
  }
}

// The store reads numbers and times from strings, exactly. A field for any other type must be JSON itself.
function jsonOf(field, column) {
  if (field === null) return 'null';
  if (column?.type === 'BOOLEAN' && /^(true|false)$/i.test(field)) return field.toLowerCase();
  if (column?.family !== 'json') return JSON.stringify(field);
  JSON.parse(field);
  return field;
}

export function csvToJSON(text, relation) {
  const delimiter = /^(?:"[^"]*"|[^",;\t\n])*([,;\t])/.exec(text.slice(0, 10_000))?.[1] ?? ',';
  const known = describeColumns(relation.columns);
  const lines = [];
  let names;
  let columns;
  for (const fields of records(text, delimiter)) {
    const row = lines.length + 1;
    if (!names) {
      names = fields.map((name) => name ?? '');
      columns = names.map((name) => known.find((column) => column.name.toLowerCase() === name.toLowerCase()));
    } else if (fields.length === names.length) {
      const member = (field, i) => {
        try {
          return `${JSON.stringify(names[i])}:${jsonOf(field, columns[i])}`;
        } catch {
          throw Object.assign(new Problem('invalid', 'The field is not JSON.'), { row, column: names[i] });
        }
      };
      lines.push(`{${fields.map(member)}}`);
    } else if (fields.length > 1 || fields[0] !== null) {
      refuse(row, `There are ${fields.length} fields, and the header has ${names.length}.`);
    }
  }
  return lines.join('\n');
}
