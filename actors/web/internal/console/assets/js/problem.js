// Coded errors, and how they and the state of a request are shown.

import { element, update } from './dom.js';
import { inspectedCharacters } from './limits.js';
import { shownText } from './text.js';

export class Problem extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }

  /** Whether the same request may well succeed later. */
  get passing() {
    return ['unavailable', 'overloaded', 'closed', 'stalled'].includes(this.code);
  }
}

/** The store's own answer did not arrive, so a request may or may not have taken effect. */
export class Unanswered extends Problem {
  constructor(message) {
    super('unavailable', message);
  }
}

/** Returns what to say of a request that may have written, and whose answer was lost. */
export const unknownOutcome = ({ message }) =>
  new Problem('outcome_unknown', `${message} If this writes, check whether it did before you send it again.`);

/** Returns the problem that a "stalled" line tells of, or null for a "resumed" one. */
export function stallOf(line) {
  return line.op === 'stalled' ? new Problem('stalled', JSON.parse(line.text).reason) : null;
}

/** Shows a problem in a box, followed by any actions, or hides the box if there is none. */
export function showProblem(box, problem, ...actions) {
  box.hidden = !problem;
  if (!problem) return update(box);
  const message = shownText(problem.message, { limit: inspectedCharacters, lines: true });
  const place = [problem.row && `row ${problem.row}`, problem.column && `column ${problem.column}`].filter(Boolean).join(', ');
  return update(box, element('code', '', shownText(problem.code ?? 'error')),
    place !== '' && element('strong', 'place', shownText(place)), element('p', '', message), ...actions);
}

const tones = new Map([
  ['Connected', 'good'], ['Live', 'good'], ['Done', 'good'], ['Up to date', 'good'],
  ['Connecting', 'busy'], ['Catching up', 'busy'], ['Reconnecting', 'busy'], ['Running', 'busy'], ['Behind', 'busy'],
  ['Erasing', 'busy'], ['Unreachable', 'bad'], ['Differs', 'bad'],
  ['Offline', 'bad'], ['Failed', 'bad'], ['Stalled', 'bad'], ['Signed out', 'bad'], ['Lost contact', 'bad'],
]);

export function showState(label, state) {
  label.dataset.tone = tones.get(state) ?? '';
  update(label, state);
  return label;
}
