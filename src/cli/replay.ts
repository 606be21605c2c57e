import { replayFiles } from '../testing/replay.js';
import { EXIT } from './exit-codes.js';

export async function replayCommand(files: string[]): Promise<void> {
  const results = await replayFiles(files);
  for (const { name, events, error } of results)
    console.log(error ? `FAIL ${name}: ${error.replaceAll('\n', '\n     ')}` : `ok   ${name} (${events} events)`);
  if (results.some(({ error }) => error)) process.exitCode = EXIT.failed;
}
