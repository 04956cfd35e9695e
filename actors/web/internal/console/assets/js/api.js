// Calls the HTTP API. Every URL is relative to the page, and every failure is a Problem.

import { members, unquote } from './json.js';
import { Problem, Unanswered } from './problem.js';
import { currentToken, replaceToken } from './token.js';

const pollPatience = 15_000;
const busyLimit = 25; // milliseconds of reading before the page gets a turn

const unreachable = () => new Unanswered('The server does not answer.');
export const cutShort = () => new Unanswered('The connection was lost before the answer ended.');

async function refusal(response) {
  const { error } = await response.json().catch(() => null) ?? {};
  if (error?.code) return new Problem(String(error.code), String(error.message));
  // Something other than Leat has answered, such as a proxy.
  const message = `The server answered with HTTP status ${response.status}.`;
  return response.status >= 500 || response.status === 429 ? new Unanswered(message) : new Problem('invalid', message);
}

/** Returns a successful response. A request that lacks a token has done nothing, so it is repeated with one. */
async function request(path, { body, signal, patience }) {
  for (;;) {
    const token = currentToken();
    const response = await fetch(path, {
      method: body ? 'POST' : 'GET',
      headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { 'Content-Type': 'application/json' }) },
      body,
      cache: 'no-store',
      signal: signal ?? AbortSignal.timeout(patience),
    }).catch(() => { throw unreachable(); });
    if (response.ok) return response;
    const problem = await refusal(response);
    if (response.status !== 401) throw problem;
    await replaceToken(token, problem);
  }
}

async function get(path) {
  const response = await request(path, { patience: pollPatience });
  return response.json().catch(() => { throw cutShort(); });
}

export const timersTable = 'leat_timers';

/** The list leaves out the store's own table of timers, which is added here once it is in use. */
export async function getRelations() {
  const relations = (await get('v1/relations')).relations ?? [];
  const timers = await get(`v1/relations/${timersTable}`);
  const unlisted = !relations.some(({ generation }) => generation === timers.generation);
  return unlisted && (timers.last > 0 || timers.dependents) ? [...relations, timers] : relations;
}

export const getSubscribers = async () => (await get('v1/subscribers')).subscribers ?? [];

/** Gives take each line of a relation's changes. query has from, cursor and key, or null for each. */
export async function readChanges(relation, query, signal, take) {
  const search = new URLSearchParams(Object.entries({ relation, ...query }).filter(([, value]) => value !== null));
  // In the path, a name such as ".." or "a/b" would not survive the browser, or a proxy.
  await readLines(await request(`v1/relations/-/changes?${search}`, { signal }), signal, take);
}

/** Gives take each line of a statement's answer. params is JSON text, which keeps its numbers exact. */
export async function readAnswer({ sql, params }, cursor, signal, take) {
  // fetch would send half of a surrogate pair as U+FFFD.
  if (/\p{Surrogate}/u.test(params ?? '')) throw new Problem('invalid', 'A parameter has half of a surrogate pair.');
  const body = `{"sql":${JSON.stringify(sql)},"params":${params || '[]'}${cursor ? `,"cursor":${JSON.stringify(cursor)}` : ''}}`;
  await readLines(await request('v1/sql?schema=true', { body, signal }), signal, take);
}

/** Returns a line as {op, text, cursor, seq, ts, row, old}. Its last four are raw. */
function parseLine(text) {
  const fields = members(text);
  const op = unquote(fields.get('op') ?? '');
  if (op === 'error') {
    const { code, message } = JSON.parse(text).error;
    throw new Problem(code, message);
  }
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
