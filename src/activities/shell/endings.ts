import type { RunStore } from '../../store/run-store.js';
import { endOf } from '../../support/text.js';
import type { Ending } from '../../workflows/protocol.js';
import { CommandLog } from './log.js';
import type { TaskFolder } from './task-folder.js';

/** Makes an ending ready to send: its output goes to the store, and only the last line into the history. */
export async function withOutput(data: RunStore, task: TaskFolder, ending: Ending): Promise<Ending> {
  // Nothing supervises what is left of a lost command, so nothing would time it out.
  if (ending.status === 'lost') await task.stop();
  const text = new CommandLog(task.path).excerpt();
  return text ? { ...ending, output: await data.putBlob(text), lastOutput: endOf(text.trimEnd(), 120) } : ending;
}
