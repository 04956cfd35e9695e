// Buttons that run one statement, and the notice that says how it went.

import { button, byId, update } from './dom.js';
import { showProblem, Unanswered, unknownOutcome } from './problem.js';
import { Query } from './query.js';
import { plainText, shownText } from './text.js';
import { askForToken } from './token.js';
import { quoteName } from './types.js';

const running = new Set(); // of statements, as JSON

/** Returns a button that asks for another token if the problem is one of access, and otherwise false. */
export const tokenButton = (problem) => problem?.code === 'unauthorized' && button('Enter a token', () => askForToken());

function tell(done, problem) {
  byId('notice').hidden = false;
  update(byId('notice-done'), !problem && shownText(done));
  showProblem(byId('notice-problem'), problem instanceof Unanswered ? unknownOutcome(problem) : problem, tokenButton(problem));
}

/** Returns a button that runs a statement. done(receipt) gives the words for its success. */
export function statementButton(label, statement, done) {
  const id = JSON.stringify(statement);
  const made = button(label, () => {
    if (running.has(id)) return;
    running.add(id);
    const query = new Query(statement, () => {
      if (query.feed.running || !running.delete(id)) return;
      tell(done(query.done?.receipt), query.feed.problem);
    });
    query.feed.start();
  });
  made.className = 'writes';
  made.title = plainText(statement.sql);
  return made;
}

export const resumeButton = ({ kind, name }) => statementButton('Resume',
  { sql: `ALTER ${kind.toUpperCase()} ${quoteName(name)} RESUME` }, () => `${name} tries again. If the cause remains, it stalls again.`);

export const retryButton = ({ name }) => statementButton('Retry parked',
  { sql: `ALTER SUBSCRIPTION ${quoteName(name)} RETRY PARKED` }, () => `The parked changes of ${name} go to its workers again.`);

byId('notice-close').addEventListener('click', () => { byId('notice').hidden = true; });
addEventListener('hashchange', () => { byId('notice').hidden = true; });
