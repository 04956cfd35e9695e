// Repeats a request while the page is in view.

import { pollInterval } from './limits.js';

const visible = () => new Promise((resolve) => {
  if (document.hidden) document.addEventListener('visibilitychange', resolve, { once: true });
  else resolve();
});

/**
 * Calls take(answer, null) or take(null, problem) for each call of ask, until the function that it
 * returns is called. A slow server is asked less often.
 */
export function poll(ask, take) {
  let stopped = false;
  (async () => {
    while (!stopped) {
      const began = performance.now();
      const outcome = await ask().then((answer) => [answer, null], (problem) => [null, problem]);
      if (stopped) return;
      const delay = Math.min(Math.max(pollInterval, 4 * (performance.now() - began)), 3 * pollInterval);
      take(...outcome);
      await new Promise((resolve) => { setTimeout(resolve, delay); });
      await visible();
    }
  })();
  return () => { stopped = true; };
}
