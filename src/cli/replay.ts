import { DefaultLogger, Runtime } from '@temporalio/worker';
import { replayFiles } from '../testing/replay.js';
import { EXIT } from './exit-codes.js';

export async function replayCommand(files: string[]): Promise<void> {
  // A mismatch is reported below; the SDK's log would say it twice more.
  Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging: { filter: 'off' } } });
  const results = await replayFiles(files);
  for (const { name, events, error } of results)
    console.log(error ? `FAIL ${name}: ${error}` : `ok   ${name} (${events} events)`);
  if (results.some(({ error }) => error)) process.exitCode = EXIT.failed;
}
