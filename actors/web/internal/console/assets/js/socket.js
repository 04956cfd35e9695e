// Sends a request through a WebSocket, which is not among the six connections that a browser shares between its windows.

import { contact } from './contact.js';

const patience = 30_000; // milliseconds with no heartbeat, after which a connection is given up

/**
 * Is like fetch, but gives null if no WebSocket can be opened, as behind a proxy that passes none.
 * The request has then not been sent.
 */
export function fetchThroughSocket(path, { method, token, body, signal }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const url = new URL(path, location.href);
    url.protocol = url.protocol.replace('http', 'ws');
    const socket = new WebSocket(url, 'leat.request');
    socket.binaryType = 'arraybuffer';
    const stopExpecting = contact.expect();
    const pieces = []; // the server sends only so many before it hears that one has been read
    let sent = false;
    let ended = null; // {whole}, once it has
    let wake = () => {};
    let timer;

    function end(whole) {
      if (ended) return;
      ended = { whole };
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
      stopExpecting();
      socket.close();
      reject(new Error('The WebSocket has closed.'));
      wake();
    }

    function giveUp() {
      end(false);
    }

    function wait() {
      clearTimeout(timer);
      timer = setTimeout(giveUp, patience);
    }

    // A stream that fails drops its queue. So it has none, and what came before a cut is still read.
    const answer = new ReadableStream({
      async pull(controller) {
        if (!pieces.length && !ended) await new Promise((woken) => { wake = woken; });
        if (pieces.length) {
          controller.enqueue(new Uint8Array(pieces.shift()));
          if (socket.readyState === WebSocket.OPEN) socket.send('');
        } else if (ended.whole) {
          controller.close();
        } else {
          controller.error(new Error('The answer was cut short.'));
        }
      },
      cancel: giveUp,
    }, { highWaterMark: 0 });

    socket.onopen = () => {
      sent = true;
      socket.send(JSON.stringify({ method, token }));
      socket.send(body ?? '');
    };
    socket.onmessage = ({ data }) => {
      contact.heard();
      wait();
      if (typeof data !== 'string') {
        pieces.push(data);
        wake();
      } else if (data) {
        const { status } = JSON.parse(data);
        if (status) resolve(new Response(answer, { status }));
      }
    };
    socket.onclose = ({ code }) => {
      if (!sent) resolve(null);
      end(code === 1000);
    };
    signal.addEventListener('abort', giveUp);
    wait();
  });
}
