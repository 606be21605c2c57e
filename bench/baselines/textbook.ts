// Baseline C: the loop as a workflow that passes the messages to each activity. The code that starts our Temporal
// server and our worker starts these too, so whatever tunes ours tunes them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runUntilStopped, showProgress } from '../../src/cli/stopping.js';
import { freeTemporalPort, startEmbeddedTemporal } from '../../src/server/embedded-temporal.js';
import { createLog } from '../../src/server/host.js';
import { installRuntime } from '../../src/server/runtime.js';
import { readSettings } from '../../src/server/settings.js';
import { connectClient } from '../../src/server/temporal.js';
import { findTemporalCli } from '../../src/server/temporal-cli.js';
import { startWorker } from '../../src/server/temporal-worker.js';
import * as activities from './shared.js';
import { takeJobs } from './take-jobs.js';

const taskQueue = 'textbook';

await runUntilStopped(async (lifetime, stopping) => {
  const dataDir = mkdtempSync(join(tmpdir(), 'meanwhile-baseline-'));
  lifetime.defer(() => rmSync(dataDir, { recursive: true }));
  const port = await freeTemporalPort();
  const settings = readSettings({ ...process.env, MEANWHILE_TEMPORAL_PORT: String(port) });
  const log = createLog(settings, 'baseline');
  const program = await findTemporalCli(settings.MEANWHILE_TEMPORAL_CLI, showProgress);
  lifetime.defer((await startEmbeddedTemporal({ program, dataDir, port, namespace: 'default', log })).stop);
  await installRuntime(settings, log);
  const client = await connectClient(settings, lifetime);
  const options = { workflowsPath: join(import.meta.dirname, 'textbook-workflow.ts'), activities: { ...activities } };
  lifetime.defer((await startWorker({ settings, lifetime, log }, { taskQueue, handlers: {}, options })).stop);
  const run = (model) => client.workflow.execute('textbook', { workflowId: model, taskQueue, args: [model] });
  await Promise.race([takeJobs(run), stopping]);
});
