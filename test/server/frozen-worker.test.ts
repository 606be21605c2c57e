import { join } from 'node:path';
import { pino } from 'pino';
import { expect, inject, onTestFinished, test } from 'vitest';
import { Lifetime } from '../../src/server/host.js';
import { readSettings } from '../../src/server/settings.js';
import { connectClient } from '../../src/server/temporal.js';
import { startWorker } from '../../src/server/temporal-worker.js';

test("a worker that is frozen in workflow code for over the SDK's five seconds carries on", async () => {
  const settings = readSettings({ TEMPORAL_ADDRESS: inject('temporalAddress') });
  const lifetime = new Lifetime();
  onTestFinished(lifetime.stop);
  const client = await connectClient(settings, lifetime);
  const [taskQueue, options] = ['frozen', { workflowsPath: join(import.meta.dirname, 'frozen-workflow.ts') }];
  lifetime.defer((await startWorker({ settings, lifetime, log: pino() }, { taskQueue, handlers: {}, options })).stop);
  const run = { workflowId: 'frozen', taskQueue, args: [5500], workflowTaskTimeout: '1 minute' };
  expect(await client.workflow.execute('frozen', run)).toBe('timed-out');
});
