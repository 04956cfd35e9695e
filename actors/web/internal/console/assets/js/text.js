// Shows users' text as text. What a browser would obey or hide (controls, direction marks,
// characters of no width) is spelled as an escape, in a style that no text can have.

import { element } from './dom.js';
import { indented, unquote } from './json.js';
import { cellCharacters, inspectedCharacters } from './limits.js';

// A joiner or a variation selector after a letter or an emoji beyond ASCII is part of its spelling.
const hidden = /(?!(?<=[^\0-\xa0])[\u200c\u200d\ufe0e\ufe0f]|(?<=[#*0-9])\ufe0f\u20e3)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{DI}]|^ +|(?<! ) +$/gu;
const named = new Map([['\n', '\\n'], ['\r', '\\r'], ['\t', '\\t']]);

function escaped(found) {
  if (found[0] === ' ') return '·'.repeat(found.length);
  const code = found.codePointAt(0).toString(16);
  return named.get(found) ?? (code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, '0')}`);
}

// Words that run from right to left would take the commas and numbers after them along.
const rightToLeft = /([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}][^"]*)/u;
const isolated = (json) => json.split(rightToLeft).map((piece, i) => (i % 2 === 1 ? element('bdi', '', piece) : piece));

/** Returns an element that shows up to limit characters. With lines, line breaks and tabs take effect. */
export function shownText(text, { limit = Infinity, lines = false, json = false } = {}) {
  const pieces = json ? isolated : (plain) => [plain];
  const shown = element('bdi', '');
  shown.dir = 'ltr';
  const kept = text.length > limit ? text.slice(0, limit).replace(/[\ud800-\udbff]$/, '') : text;
  let done = 0;
  for (const { 0: found, index } of kept.matchAll(hidden)) {
    if (lines && (found === '\n' || found === '\t')) continue;
    shown.append(...pieces(kept.slice(done, index)), element('span', 'escape', escaped(found)));
    done = index + found.length;
  }
  shown.append(...pieces(kept.slice(done)));
  if (kept.length < text.length) {
    shown.append(element('span', 'absent', lines ? `… and ${(text.length - kept.length).toLocaleString('en')} more characters` : '…'));
  }
  return shown;
}

/** Returns text for where there can be no elements, such as a title. */
export const plainText = (text) => text.replace(hidden, escaped);

/** Returns an element that shows a raw value of a column, briefly or whole. */
export function shownValue(column, raw, whole = false) {
  if (raw === 'null') return element('span', 'absent null', 'NULL');
  const json = column.family === 'json';
  if (raw === '""' && !json) return element('span', 'absent', 'empty');
  if (whole) return shownText(json ? indented(raw) : unquote(raw), { limit: inspectedCharacters, lines: true, json });
  return shownText(json ? raw : unquote(raw), { limit: cellCharacters, json });
}
