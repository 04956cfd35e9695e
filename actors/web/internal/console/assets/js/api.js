// Calls the HTTP API. Every URL is relative to the page, and every failure is a Problem.

import { contact } from './contact.js';
import { members, unquote } from './json.js';
import { Problem, Unanswered } from './problem.js';
import { fetchThroughSocket } from './socket.js';
import { plainQuery } from './sql-text.js';
import { currentToken, replaceToken } from './token.js';

const pollPatience = 15_000;
const busyLimit = 25; // milliseconds of reading before the page gets a turn

const unreachable = () => new Unanswered('The server does not answer.');
export const cutShort = () => new Unanswered('The connection was lost before the answer ended.');

const problemOf = ({ code, message, row, column }) => Object.assign(new Problem(String(code), String(message)), { row, column });

async function refusal(response) {
  const { error } = await response.json().catch(() => null) ?? {};
  if (error?.code) return problemOf(error);
  // Something other than Leat has answered, such as a proxy.
  const message = `The server answered with HTTP status ${response.status}.`;
  return response.status >= 500 || response.status === 429 ? new Unanswered(message) : new Problem('invalid', message);
}

/** An answer that may last goes through a WebSocket where there can be one, so that it holds up no other request. */
async function send(path, { body, signal, lasts }, token) {
  const method = body === undefined ? 'GET' : 'POST';
  const throughSocket = lasts && await fetchThroughSocket(path, { method, token, body, signal });
  if (throughSocket) return throughSocket;
  // A POST may be silent for as long as its upload or its work takes.
  const stopExpecting = method === 'GET' ? contact.expect() : null;
  const response = await fetch(path, {
    method,
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(method === 'POST' && { 'Content-Type': 'application/json' }) },
    body,
    cache: 'no-store',
    signal: signal ?? (method === 'GET' ? AbortSignal.timeout(pollPatience) : null),
  }).finally(stopExpecting);
  if (response.status < 500) contact.heard(); // any other may be a proxy's
  return response;
}

/**
 * Returns a successful response. A request that lacks a token is repeated with one, unless it may write:
 * by then the user may have given it up, and would not see it commit.
 */
async function request(path, options) {
  for (;;) {
    const token = currentToken();
    const response = await send(path, options, token).catch(() => { throw unreachable(); });
    if (response.ok) return response;
    const problem = await refusal(response);
    if (response.status !== 401) throw problem;
    const replaced = replaceToken(token, problem);
    if (options.mayWrite) throw new Problem(problem.code, 'It was not run: sign in, and run it again.');
    await replaced;
  }
}

const jsonOf = (response) => response.json().catch(() => { throw cutShort(); });

export const get = (path) => request(path, {}).then(jsonOf);

/** body is a text or a file. */
export const post = (path, body) => request(path, { body, mayWrite: true }).then(jsonOf);

export const getSubscribers = async () => (await get('v1/subscribers')).subscribers ?? [];

/** Gives take each line of a relation's changes. Each of query's parameters is a value, an array of them, or null. */
export async function readChanges(relation, query, signal, take) {
  const search = new URLSearchParams(Object.entries({ relation, ...query })
    .flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value])));
  // In the path, a name such as ".." or "a/b" would not survive the browser, or a proxy.
  await readLines(await request(`v1/relations/-/changes?${search}`, { signal, lasts: true }), signal, take);
}

/** Gives take each line of a statement's answer. params is JSON text, which keeps its numbers exact. */
export async function readAnswer({ sql, params }, cursor, signal, take) {
  // fetch would send half of a surrogate pair as U+FFFD.
  if (/\p{Surrogate}/u.test(params ?? '')) throw new Problem('invalid', 'A parameter has half of a surrogate pair.');
  const body = `{"sql":${JSON.stringify(sql)},"params":${params || '[]'}${cursor ? `,"cursor":${JSON.stringify(cursor)}` : ''}}`;
  const mayWrite = plainQuery(sql) === null;
  await readLines(await request('v1/sql?schema=true', { body, signal, lasts: true, mayWrite }), signal, take);
}

/** Returns a line as {op, text, cursor, seq, ts, row, old}. Its last four are raw. */
function parseLine(text) {
  const fields = members(text);
  const op = unquote(fields.get('op') ?? '');
  if (op === 'error') throw problemOf(JSON.parse(text).error);
  const cursor = unquote(fields.get('cursor') ?? '');
  return { op, text, cursor, seq: fields.get('seq'), ts: fields.get('ts'), row: fields.get('row'), old: fields.get('old') };
}

async function readLines(response, signal, take) {
  const reader = response.body.getReader();
  // Each line is decoded by itself: as a slice of a larger string, it would keep all of that in memory.
  const decoder = new TextDecoder();
  let begun = '';
  let rested = performance.now();
  try {
    for (;;) {
      const { done, value: bytes } = await reader.read().catch(() => { throw cutShort(); });
      if (done) return;
      let start = 0;
      for (let end; (end = bytes.indexOf(10, start)) >= 0; start = end + 1) {
        if (signal.aborted) return;
        const text = begun + decoder.decode(bytes.subarray(start, end));
        begun = '';
        if (text.trim()) take(parseLine(text));
        if (performance.now() - rested > busyLimit) {
          await new Promise((resolve) => { setTimeout(resolve); });
          rested = performance.now();
        }
      }
      begun += decoder.decode(bytes.subarray(start), { stream: true });
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
