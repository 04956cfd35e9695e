// Single keys that work anywhere outside a text field or a dialog.

import { byId } from './dom.js';

const actions = new Map([
  ['o', () => byId('tab-overview').click()],
  ['r', () => byId('tab-relation').click()],
  ['q', () => { byId('tab-sql').click(); byId('sql').focus(); }],
  ['s', () => byId('tab-subscribers').click()],
  ['t', () => byId('tab-timers').click()],
  ['a', () => byId('relation-add').checkVisibility() && byId('relation-add').click()],
  ['/', () => byId('filter').focus()],
  ['k', () => byId('tail-key').focus()],
  ['p', () => byId('tail-pause').checkVisibility() && byId('tail-pause').click()],
]);

document.addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  if (event.target.matches('input, textarea, select') || !actions.has(event.key)) return;
  event.preventDefault();
  actions.get(event.key)();
});
