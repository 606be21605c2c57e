// Baseline B: the loop as a workflow that passes the messages to each activity, on a dev server with default
// settings and a SQLite file. Runs the named scripts at once.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { findTemporalCli } from '../../src/server/temporal-cli.js';
import * as activities from './shared.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const folder = mkdtempSync(join(tmpdir(), 'meanwhile-baseline-'));
const executable = {
  type: 'existing-path',
  path: await findTemporalCli(process.env.MEANWHILE_TEMPORAL_CLI, console.error),
};
const temporal = await TestWorkflowEnvironment.createLocal({
  server: { executable, dbFilename: join(folder, 'temporal.db') },
});
try {
  const workflowsPath = join(import.meta.dirname, 'textbook-workflow.ts');
  const worker = await Worker.create({
    connection: temporal.nativeConnection,
    taskQueue: 'bench',
    workflowsPath,
    activities: { ...activities },
  });
  const run = (model) =>
    temporal.client.workflow.execute('textbook', { workflowId: model, taskQueue: 'bench', args: [model] });
  await worker.runUntil(() => Promise.all(process.argv.slice(2).map(run)));
} finally {
  await temporal.teardown();
  rmSync(folder, { recursive: true });
}
