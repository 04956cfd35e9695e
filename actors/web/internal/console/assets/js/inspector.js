// Shows one row in full.

import { byId, element } from './dom.js';
import { cells } from './json.js';
import { shownText, shownValue } from './text.js';

const dialog = byId('inspector');
const copy = byId('inspector-copy');
let copied = '';

/** Shows a raw row and, where they differ, the values of the one that it replaced. */
export function inspect({ title, columns, raw, old, actions = [] }) {
  const [values, before] = [cells(raw), old ? cells(old) : null];
  byId('inspector-title').textContent = title;
  byId('inspector-actions').replaceChildren(...actions);
  byId('inspector-values').replaceChildren(...columns.flatMap((column, i) => [
    element('dt', '', shownText(column.name), element('small', '', shownText(column.type))),
    element('dd', '', shownValue(column, values[i], true),
      before !== null && before[i] !== values[i] && element('div', 'was', shownValue(column, before[i], true))),
  ]));
  copied = raw;
  copy.textContent = 'Copy JSON';
  copy.hidden = !navigator.clipboard; // there is none without TLS, except on loopback
  dialog.showModal();
}

export const closeInspector = () => dialog.close();

copy.addEventListener('click', async () => {
  copy.textContent = await navigator.clipboard.writeText(copied).then(() => 'Copied', () => 'Not allowed');
});

dialog.addEventListener('click', (event) => {
  if (event.target === dialog) dialog.close(); // its children cover it, so this is the backdrop
});
