// Keeps the token for this tab, and asks for one when the server does.

import { byId } from './dom.js';
import { showProblem } from './problem.js';
import { remembered } from './remembered.js';

const stored = remembered('token', 'sessionStorage');
const dialog = byId('token-dialog');
const toggle = byId('token-button');
let token = stored.get() ?? '';
let entered = null; // while a token is wanted, a promise of its entry
let enter = () => {};

export const currentToken = () => token;

export const isScoped = () => token.startsWith('leat.');

/** Tells whether a token is wanted: "change" is dispatched with that as its detail. */
export const tokenEvents = new EventTarget();

export function askForToken(problem = null) {
  showProblem(byId('token-problem'), problem);
  dialog.showModal();
}

/** Waits for another token than the refused one. All the requests that were refused share one prompt. */
export async function replaceToken(refused, problem) {
  if (refused !== token) return;
  if (!entered) {
    entered = new Promise((resolve) => { enter = resolve; });
    show();
    askForToken(refused ? problem : null);
  }
  await entered;
}

function show() {
  toggle.hidden = !token && !entered;
  toggle.textContent = entered ? 'Sign in' : 'Sign out';
  tokenEvents.dispatchEvent(new CustomEvent('change', { detail: entered !== null }));
}

function signIn(given) {
  token = given;
  stored.set(token);
  dialog.close();
  entered = null;
  enter();
  show();
}

/** Takes a token from after the address's "#", which no server is sent, and removes it from the tab's history. */
function signInFromAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const given = fields.get('token');
  if (given === null) return;
  fields.delete('token');
  const address = new URL(location);
  address.hash = fields.toString();
  history.replaceState(null, '', address);
  if (/^[!-~]+$/.test(given)) signIn(given); // no other text can be sent in a header
}

addEventListener('hashchange', signInFromAddress);

byId('token-form').addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(byId('token').value.trim());
  event.target.reset();
});

toggle.addEventListener('click', () => {
  if (entered) {
    dialog.showModal();
    return;
  }
  stored.set(null);
  remembered('statements', 'sessionStorage').set(null);
  location.reload(); // which also clears all that the token has shown
});

signInFromAddress();
show();
