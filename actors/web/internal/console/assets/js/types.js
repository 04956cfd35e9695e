// Reads column types as SQL spells them.

const token = /"(?:[^"]|"")*"|\w+|\S/g;

/** Returns {kind, parts}, where parts are the types in a LIST, a STRUCT or a MAP. */
export function parseType(text) {
  const tokens = text.match(token);
  let at = 0;
  const read = () => {
    let type = { kind: tokens[at++], parts: [] };
    if (tokens[at] === '(') {
      do {
        at += type.kind === 'STRUCT' ? 2 : 1;
        if (type.kind === 'STRUCT' || type.kind === 'MAP') type.parts.push(read());
        else at++;
      } while (tokens[at] === ',');
      at++;
    }
    for (; tokens[at] === '['; at += 2) type = { kind: 'LIST', parts: [type] };
    return type;
  };
  return read();
}

const families = new Map([
  ...['INTEGER', 'BIGINT', 'UBIGINT', 'HUGEINT', 'DECIMAL'].map((kind) => [kind, 'exact']),
  ...['FLOAT', 'DOUBLE'].map((kind) => [kind, 'float']),
  ...['DATE', 'TIMESTAMP', 'TIMESTAMPTZ', 'TIMESTAMP_NS'].map((kind) => [kind, 'time']),
  ...['BLOB', 'BYTES'].map((kind) => [kind, 'bytes']),
  ...['LIST', 'STRUCT', 'MAP', 'JSON'].map((kind) => [kind, 'json']),
]);

/** Returns the family of types that are shown and compared alike. */
export const familyOf = (type) => families.get(type.kind) ?? 'text';

/** Returns a schema's columns as {name, type, family}. */
export const describeColumns = (columns) =>
  columns.map(({ name, type }) => ({ name, type, family: familyOf(parseType(type)) }));

export const isNumeric = (column) => column.family === 'exact' || column.family === 'float';

export const quoteName = (name) => `"${name.replaceAll('"', '""')}"`;
