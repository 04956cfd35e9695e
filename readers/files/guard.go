package files

// Guard goes before a CSV field that would otherwise be misread, as a spreadsheet
// misreads text for a formula. It is an apostrophe and a word joiner, which has no width.
// No other program writes the pair, so removing it harms nobody's own apostrophe.
const Guard = "'\u2060"
