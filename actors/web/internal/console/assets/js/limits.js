// All that bounds the page's memory and work. docs/guide/console.md repeats these.

/** Changes that a tail keeps, and how far back it starts. */
export const tailRows = 1000;
/** Relations whose paused tails are kept while others are on show. */
export const pausedTails = 4;
/** Rows that a result keeps. */
export const resultRows = 10_000;
/** Characters of JSON that a tail or a result keeps. It always keeps one row. */
export const heldCharacters = 16 << 20;
/** Characters of a value that are shown in a table's cell, and in the inspector. */
export const cellCharacters = 80;
export const inspectedCharacters = 20_000;
/** Columns that a table draws. The inspector has them all. */
export const drawnColumns = 100;
/** Lines in the lists of relations, subscribers and problems, and boxes in the diagram. */
export const listedLines = 200;
/** Milliseconds between polls, and in a throughput plot. */
export const pollInterval = 1000;
export const plotSpan = 120_000;
/** Bars in a chart, and lines in one. */
export const chartBars = 30;
export const chartLines = 6;
/** Bytes of a file that is loaded, which is the most that a server takes by default. */
export const fileBytes = 64 << 20;
