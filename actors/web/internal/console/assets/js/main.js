// Shows the page that the address names, and again after each poll of the catalog.
//
// api.js and feed.js talk to the server. catalog.js, tail.js and query.js hold what it has said.
// The files named for a page or a panel show that, through grid.js, plot.js and text.js.

import { catalog } from './catalog.js';
import { contact } from './contact.js';
import { byId } from './dom.js';
import './once.js';
import { showOverview } from './overview-page.js';
import { Problem, showProblem, showState } from './problem.js';
import { hideRelation, showRelation } from './relation-page.js';
import { currentRoute } from './route.js';
import './shortcuts.js';
import { markRelation } from './sidebar.js';
import { showSQL } from './sql-page.js';
import { hideSubscribers, showSubscribers } from './subscribers-page.js';
import { plainText } from './text.js';
import './theme.js';
import { hideTimers, showTimers } from './timers-page.js';
import { tokenEvents } from './token.js';
import { showTroubleBanner } from './troubles.js';

// A statement goes on running while its page is away.
const pages = new Map([
  ['overview', { title: 'Overview', show: showOverview }],
  ['relation', { title: 'Relations', show: showRelation, hide: hideRelation }],
  ['sql', { title: 'SQL', show: showSQL }],
  ['subscribers', { title: 'Subscribers', show: showSubscribers, hide: hideSubscribers }],
  ['timers', { title: 'Timers', show: showTimers, hide: hideTimers }],
]);

const silence = new Problem('unavailable', 'The server has gone silent. What you see may be out of date.');
let tokenWanted = false;

function connection() {
  if (tokenWanted) return ['Signed out', null];
  if (contact.lost) return ['Lost contact', silence];
  if (catalog.problem) return ['Offline', catalog.problem];
  return [catalog.loaded ? 'Connected' : 'Connecting', null];
}

function show() {
  const [state, problem] = connection();
  showState(byId('connection'), state);
  showProblem(byId('server-problem'), problem);
  document.body.classList.toggle('stale', state !== 'Connected');

  const route = currentRoute();
  for (const [name, page] of pages) {
    byId(`page-${name}`).hidden = name !== route.page;
    byId(`tab-${name}`).ariaCurrent = name === route.page ? 'page' : null;
    if (name !== route.page) page.hide?.();
  }
  const page = pages.get(route.page);
  const relation = page.show(route) ?? null;
  markRelation(relation);
  showTroubleBanner(route.page !== 'overview');
  document.title = `${plainText(relation ?? page.title)} · Leat`;
}

addEventListener('hashchange', () => {
  show();
  if (currentRoute().page === 'sql') byId('sql').focus();
});
addEventListener('resize', show);
catalog.addEventListener('change', show);
contact.addEventListener('change', show);
tokenEvents.addEventListener('change', ({ detail }) => {
  tokenWanted = detail;
  if (!tokenWanted) pages.get(currentRoute().page).hide?.(); // so that what the old token was refused starts again
  show();
});

show();
catalog.watch();
