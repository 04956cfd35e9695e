// The word for how a tail or a live query is doing.

import { contact } from './contact.js';

/** Returns why a tail or a query that is running is not being kept up to date, or null. */
export function stallIn({ feed, stalled }) {
  if (feed.state === 'open') return stalled;
  return feed.state === 'waiting' && feed.problem?.code === 'stalled' ? feed.problem : null;
}

/** Returns what went wrong with a tail or a query: why it has failed or stalled. */
export const problemIn = (source) => (source.feed.state === 'failed' ? source.feed.problem : stallIn(source));

export function stateOf(source) {
  const { feed } = source;
  if (feed.running && contact.lost) return 'Lost contact';
  if (stallIn(source)) return 'Stalled';
  const open = source.caughtUp ? 'Live' : 'Catching up';
  return { open, waiting: 'Reconnecting', stopped: 'Stopped', failed: 'Failed' }[feed.state];
}
