// Spells the console's own figures. Users' values never pass through here.

const whole = new Intl.NumberFormat('en');
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export const rate = (perSecond) => brief.format(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond));

export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${units[power]}`;
}

export function duration(milliseconds) {
  const units = [[86_400_000, 'd'], [3_600_000, 'h'], [60_000, 'min'], [1000, 's']];
  const [length, unit] = units.find(([length]) => milliseconds >= length) ?? [1, 'ms'];
  return `${Number((milliseconds / length).toPrecision(3))} ${unit}`;
}

/** Says what a write's receipt tells. */
export function committed({ first, last, skipped, erased = 0, pending_nodes: pending }) {
  const awaited = pending ? ` These nodes have yet to do it: ${pending.join(', ')}.` : '';
  if (erased > 0 || pending) return `Erased ${counted(Number(erased), 'row')}.${awaited}`;
  const written = last > 0 ? `Committed ${counted(last - first + 1, 'change')}, through number ${count(last)}.` : 'The statement is done.';
  return skipped > 0 ? `${written} Skipped ${counted(skipped, 'row')}.` : written;
}
