// The little that the page must know of a statement's text. The server alone decides what it means.

const piece = /--.*|\/\*[^]*?\*\/|[eE]'(?:[^'\\]|\\[^]|'')*'|'[^']*'|"[^"]*"|\$([A-Za-z_]*)\$[^]*?\$\1\$|[\p{L}\p{N}_$]+|\S/gu;

/** Returns a text's words, strings and signs, as {word, end}, without its comments. */
function words(sql) {
  return [...sql.matchAll(piece)]
    .filter(([text]) => !text.startsWith('--') && !text.startsWith('/*'))
    .map(({ 0: text, index }) => ({ word: text.toUpperCase(), end: index + text.length }));
}

/** Returns the query after STREAM, or null if the statement is not a live query. */
export function plainQuery(sql) {
  const [first] = words(sql.slice(0, 10_000));
  return first?.word === 'STREAM' ? sql.slice(first.end) : null;
}
