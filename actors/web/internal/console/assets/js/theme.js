// Light or dark: as the system is, unless the user has chosen the other.

import { byId } from './dom.js';
import { remembered } from './remembered.js';

const stored = remembered('theme', 'localStorage');
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
let chosen = stored.get();

const system = () => (prefersDark.matches ? 'dark' : 'light');
const other = () => ((chosen ?? system()) === 'dark' ? 'light' : 'dark');

function apply() {
  document.documentElement.style.colorScheme = chosen ?? '';
  byId('theme').title = byId('theme').ariaLabel = `Switch to the ${other()} theme`;
}

byId('theme').addEventListener('click', () => {
  chosen = other() === system() ? null : other();
  stored.set(chosen);
  apply();
});
prefersDark.addEventListener('change', apply);
apply();
