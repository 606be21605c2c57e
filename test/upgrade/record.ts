import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { scratchFolder } from '../support/harness.js';
import { meanwhile } from '../support/server-process.js';

/** All that a client can read of a run that has ended or is at rest. */
export async function recordOf({ app: { client }, id, requests }) {
  const view = await client.getRun(id);
  const events = [];
  for await (const event of client.events(id)) {
    if (event.id) events.push(event);
    // The stream of a live run stays open.
    if (!view.endedAt && event.type === 'run.status' && event.status === view.status) break;
  }
  const [transcript, tasks, histories] = await Promise.all([
    client.transcript(id),
    client.tasks(id),
    client.histories(id),
  ]);
  return { view, events, transcript, tasks, histories, requestCount: requests.length };
}

/** What holds for every old run once it has ended. Fields may be added to what was there, and none may change. */
export async function expectCarriedOn(run, before) {
  const after = await recordOf(run);
  expect(after.events.map(({ id }) => id)).toEqual(after.events.map((_, index) => index + 1));
  expect(after.events.at(-1)).toMatchObject({ type: 'run.ended', status: 'completed' });
  expect(after.events.slice(0, before.events.length)).toMatchObject(before.events);
  expect(after.transcript.slice(0, before.transcript.length)).toMatchObject(before.transcript);

  const prefixes = run.requests.map(({ body }) => JSON.stringify([body.system, body.tools]));
  expect(prefixes.length).toBeGreaterThan(before.requestCount);
  expect([...new Set(prefixes)]).toEqual([prefixes[0]]);
  expect(run.app.model.faults).toEqual([]);

  const file = join(scratchFolder(), 'histories.json');
  writeFileSync(file, JSON.stringify(after.histories));
  const replay = await meanwhile(['replay', file], {}, { all: true });
  expect(replay.exitCode, replay.all).toBe(0);
  return after;
}
