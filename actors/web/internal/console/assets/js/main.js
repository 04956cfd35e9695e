// Shows the page that the address names, and again after each poll of the catalog.
//
// api.js and feed.js talk to the server. catalog.js, tail.js and query.js hold what it has said.
// The files named for a page or a panel show that, through grid.js, plot.js and text.js.

import { catalog } from './catalog.js';
import { byId } from './dom.js';
import { showProblem, showState } from './problem.js';
import { hideRelation, showRelation } from './relation-page.js';
import { currentRoute } from './route.js';
import './shortcuts.js';
import { markRelation } from './sidebar.js';
import { showSQL } from './sql-page.js';
import { hideSubscribers, showSubscribers } from './subscribers-page.js';
import { plainText } from './text.js';
import './theme.js';
import { tokenEvents } from './token.js';

// A statement goes on running while its page is away.
const pages = new Map([
  ['relation', { title: 'Relations', show: showRelation, hide: hideRelation }],
  ['sql', { title: 'SQL', show: showSQL }],
  ['subscribers', { title: 'Subscribers', show: showSubscribers, hide: hideSubscribers }],
]);

function showConnection(tokenWanted = false) {
  const { problem, loaded } = catalog;
  const state = problem ? 'Offline' : (loaded ? 'Connected' : 'Connecting');
  showState(byId('connection'), tokenWanted ? 'Signed out' : state);
  showProblem(byId('server-problem'), !tokenWanted && problem);
}

function show() {
  const route = currentRoute();
  for (const [name, page] of pages) {
    byId(`page-${name}`).hidden = name !== route.page;
    byId(`tab-${name}`).ariaCurrent = name === route.page ? 'page' : null;
    if (name !== route.page) page.hide?.();
  }
  const page = pages.get(route.page);
  const relation = page.show(route) ?? null;
  markRelation(relation);
  document.title = `${plainText(relation ?? page.title)} · Leat`;
}

addEventListener('hashchange', () => {
  show();
  if (currentRoute().page === 'sql') byId('sql').focus();
});
catalog.addEventListener('change', () => {
  showConnection();
  show();
});
tokenEvents.addEventListener('change', ({ detail }) => showConnection(detail));

showConnection();
show();
catalog.watch();
