// A cluster's nodes, as the one that serves the console sees them.

import { byId, element, update } from './dom.js';
import { showState } from './problem.js';
import { count, counted, duration } from './quantities.js';
import { shownText } from './text.js';

const headings = ['Node', 'Role', 'State', 'Id', 'Lag', 'Entries behind'];
const isNumber = (i) => i >= headings.indexOf('Lag');

function stateOf({ reachable, differs, erasing, role, lag_ns: lag }) {
  if (differs) return 'Differs';
  if (!reachable) return 'Unreachable';
  if (role === 'learner') return 'Catching up';
  if (erasing) return 'Erasing';
  return lag >= 1e9 ? 'Behind' : 'Up to date';
}

function row(node, isSelf) {
  const cells = [
    [shownText(node.address), isSelf && element('span', 'absent', ' (this one)')],
    [node.role],
    [showState(element('span', 'state'), stateOf(node))],
    [node.id],
    [duration(node.lag_ns / 1e6)],
    [count(node.lag_entries)],
  ];
  return element('tr', '', ...cells.map((children, i) => {
    const cell = element('td', isNumber(i) ? 'number' : '', ...children);
    cell.dataset.heading = headings[i]; // for a narrow window
    return cell;
  }));
}

/** Shows the cluster of a status, or hides the panel if it has none. */
export function showCluster(cluster) {
  byId('cluster').hidden = !cluster;
  if (!cluster) return;
  update(byId('cluster-note'), !cluster.leader && 'no leader, ', `term ${count(cluster.term)}, `,
    `${counted(cluster.elections, 'election')} since this node started, log version ${cluster.version}`);
  const head = element('tr', '', ...headings.map((name, i) => element('th', isNumber(i) ? 'number' : '', name)));
  const rows = cluster.nodes.map((node) => row(node, node.id === cluster.node));
  update(byId('nodes'), element('table', '', element('thead', '', head), element('tbody', '', ...rows)));
}
