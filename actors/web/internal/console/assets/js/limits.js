// All that bounds the page's memory and work. docs/guide/console.md repeats these.

/** Changes that a tail keeps, and how far back it starts. */
export const tailRows = 1000;
/** Rows that a result keeps. */
export const resultRows = 10_000;
/** Characters of JSON that a tail or a result keeps. It always keeps one row. */
export const heldCharacters = 16 << 20;
/** Characters of a value that are shown in a table's cell, and in the inspector. */
export const cellCharacters = 80;
export const inspectedCharacters = 20_000;
/** Columns that a table draws. The inspector has them all. */
export const drawnColumns = 100;
/** Lines in the lists of relations and subscribers. */
export const listedLines = 200;
/** Milliseconds between polls, and in a throughput plot. */
export const pollInterval = 1000;
export const plotSpan = 120_000;
