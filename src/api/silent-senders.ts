import type { IncomingMessage, ServerResponse } from 'node:http';

const SILENCE_MS = 60_000;

/** A large body or an upload takes room from the others, which a client that has vanished must not keep. */
export function cutOffIfSilent(request: IncomingMessage, response: ServerResponse, silenceMs = SILENCE_MS): void {
  // Heard only while the body is unfinished. Where some of it is unread, the client is waiting for us.
  request.setTimeout(silenceMs, () => {
    if (request.readableLength > 0) request.setTimeout(silenceMs);
    else request.socket.destroy();
  });
  // With no listener, Node would cut off a client that waits for its answer.
  response.on('timeout', () => {});
}
