// Clients that leave without a word, against the API in this process.
import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { createApp } from '../../src/api/app.js';
import { toRequestError } from '../../src/runs/errors.js';

const headers = { authorization: 'Bearer token' };
const appOf = (runs) =>
  createApp({ read: { open: async () => ({}), explain: toRequestError }, ...runs }, 'token', pino({ level: 'silent' }));

test('a HEAD of the events leaves no listener', async () => {
  const events = vi.fn(async function* () {});
  const ask = (method) => appOf({ follow: { events } }).request('/v1/runs/any/events', { method, headers });
  const response = await ask('HEAD');
  expect([response.status, response.headers.get('content-type')]).toEqual([200, 'text/event-stream']);
  expect(events).not.toHaveBeenCalled();
  await (await ask('GET')).text();
  expect(events).toHaveBeenCalledOnce();
});
