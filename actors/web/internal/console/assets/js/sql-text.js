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

/** Counts the terms of a query's own ORDER BY, which is its last that no parentheses but the whole query's enclose. */
export function orderTerms(sql) {
  let all = words(sql).map(({ word }) => word).filter((word) => word !== ';');
  for (;;) {
    let depth = 0;
    const outer = all.filter((word) => {
      if (')]}'.includes(word)) return --depth < 0;
      return '([{'.includes(word) ? depth++ === 0 : depth === 0;
    });
    if (outer.length === 1 && outer[0] === '(') {
      all = all.slice(1, -1);
      continue;
    }
    const start = outer.findLastIndex((word, i) => word === 'ORDER' && outer[i + 1] === 'BY');
    if (start < 0) return 0;
    return 1 + outer.slice(start).filter((word) => word === ',').length;
  }
}
