import { once } from 'node:events';
import type { MeanwhileClient } from '../../client/client.js';
import type { Run } from '../../contract/responses.js';
import { formatSeconds } from '../../support/durations.js';
import { UsageError } from '../../support/errors.js';
import { startTestServer } from '../../testing/test-server.js';
import { EXIT } from '../exit-codes.js';
import { columns } from '../format.js';
import { runUntilStopped, showProgress } from '../stopping.js';
import { watchRun } from '../watch.js';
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
  await watchRun(client, first, { onInterrupt: 'cancel', onlyShows: true });
  const overlapped = durationOf(await client.getRun(first.id));

  console.log('\nNow the same steps, blocking on each command...');
  startBlocking();
  const blocking = durationOf(
    await client.wait((await client.createRun({ ...request, prompt: `${PROMPT} Block on each command.` })).id),
  );
  console.log(
    `\n${columns([
      ['tests in the background', overlapped],
      ['the same steps, blocking', blocking],
    ])}`,
  );
}

async function keyPress(): Promise<void> {
  await once(process.stdin.setRawMode(true).resume(), 'data');
  process.stdin.setRawMode(false).pause();
}

export function demoCommand(): Promise<never> {
  console.log(
    `The model in this demo is SCRIPTED: fixed replies, ${THINKING_MS / 1000} s each. Temporal, the commands and the edits are real.\n`,
  );
  return runUntilStopped(async (lifetime, stopping) => {
    let isBlocking = false;
    const script = demoScript(() => isBlocking);
    const { client, signInUrl, close } = await startTestServer(script, { onProgress: showProgress });
    lifetime.defer(close);
    // Anything but a terminal may be a log, and has nobody to press a key.
    const isAtTerminal = process.stdin.isTTY && process.stdout.isTTY;
    console.log(`Watch it on the page: ${isAtTerminal ? signInUrl : client.url}\n`);
    const comparing = compare(client, () => {
      isBlocking = true;
    });
    process.exitCode = (await Promise.race([comparing, stopping.then(() => EXIT.cancelled)])) ?? 0;
    if (!isAtTerminal || process.exitCode) return;
    const pressed = keyPress();
    console.log(`\nCompare the two timelines on the page: ${signInUrl}\nPress any key to stop.`);
    await Promise.race([pressed, stopping]);
  });
}
