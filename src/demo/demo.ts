import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EXIT } from '../cli/exit-codes.js';
import { columns, formatSeconds } from '../cli/format.js';
import { runUntilStopped, showProgress } from '../cli/stopping.js';
import { watchRun } from '../cli/watch.js';
import { MeanwhileClient } from '../client/client.js';
import type { Run } from '../contract/responses.js';
import { freeTemporalPort } from '../server/embedded-temporal.js';
import { serve } from '../server/serve.js';
import { readSettings } from '../server/settings.js';
import { UsageError } from '../support/errors.js';
import { startScriptedModel } from '../testing/scripted-model.js';
import { SAMPLE_PROJECT } from './sample-project.js';
import { demoScript, PROMPT, THINKING_MS } from './script.js';

function durationOf(run: Run): string {
  if (run.status !== 'completed')
    throw new UsageError(`The demo's run ended as ${run.status}. ${run.error?.message ?? ''}`);
  return formatSeconds(Date.parse(run.updatedAt) - Date.parse(run.createdAt));
}

async function compare(client: MeanwhileClient, startBlocking: () => void): Promise<void> {
  const request = { prompt: PROMPT, model: 'scripted-model', workspace: { files: SAMPLE_PROJECT } };
  const first = await client.createRun(request);
  await watchRun(client, first, { onInterrupt: 'cancel' });
  const overlapped = durationOf(await client.getRun(first.id));

  console.log('\nNow the same steps, blocking on each command...');
  startBlocking();
  const blocking = durationOf(await client.wait((await client.createRun(request)).id));
  console.log(
    `\n${columns([
      ['tests in the background', overlapped],
      ['the same steps, blocking', blocking],
    ])}`,
  );
}

export function demoCommand(): Promise<never> {
  console.log(
    `The model in this demo is SCRIPTED: fixed replies, ${THINKING_MS / 1000} s each. Temporal, the commands and the edits are real.\n`,
  );
  return runUntilStopped(async (lifetime, stopping) => {
    let isBlocking = false;
    const model = await startScriptedModel(demoScript(() => isBlocking));
    const dataDir = await mkdtemp(join(tmpdir(), 'meanwhile-demo-'));
    lifetime.defer(model.close, () => rm(dataDir, { recursive: true, force: true }));
    // Nothing of the user's own set-up is used: not their key, their data or their Temporal.
    const neutral = Object.entries(process.env).filter(
      ([name]) => !/^(ANTHROPIC|TEMPORAL|MEANWHILE)_/.test(name) || name === 'MEANWHILE_TEMPORAL_CLI',
    );
    const settings = readSettings({
      ...Object.fromEntries(neutral),
      ...model.env,
      MEANWHILE_DATA_DIR: dataDir,
      MEANWHILE_PORT: '0',
      MEANWHILE_TEMPORAL_PORT: String(await freeTemporalPort()),
      MEANWHILE_LOG_LEVEL: 'error',
      // Its only command is the sample project's test, which must run wherever Node is installed.
      MEANWHILE_SANDBOX: 'none',
    });
    const client = new MeanwhileClient(await serve(settings, lifetime, showProgress));
    lifetime.defer(async () => {
      for (const { id } of (await client.listRuns()).data) await client.deleteRun(id);
    });
    const comparing = compare(client, () => {
      isBlocking = true;
    });
    process.exitCode = (await Promise.race([comparing, stopping.then(() => EXIT.cancelled)])) ?? 0;
  });
}
