import { CompleteAsyncError, Context } from '@temporalio/activity';
import type { RunStore } from '../../store/run-store.js';
import { getToolInput } from '../../store/transcript.js';
import type { Ending } from '../../workflows/protocol.js';
import type { Handlers } from '../harness.js';
import type { RunnerHome } from '../run-folder.js';
import { withOutput } from './endings.js';
import type { PrepareCommand, PreparedCommand } from './launch.js';
import { CommandLog, forModel } from './log.js';
import type { CommandWatcher } from './watcher.js';

const PAGE_BYTES = 49_000;
/** For a supervisor that an earlier process started: its death is no event for us. */
const LIVENESS_CHECK_MS = 1000;

type ShellActivity =
  'runCommand' | 'startCommand' | 'backgroundCommand' | 'killCommand' | 'stopCommands' | 'readOutput' | 'writeStdin';

/** Starts the command unless its folder is claimed, and waits for its ending for at most `seconds`. */
async function runFor(
  { task, launch }: PreparedCommand,
  seconds: number,
  shutdown: AbortSignal,
): Promise<Ending | undefined> {
  const cleanups: (() => void)[] = [];
  try {
    await new Promise<void>((resolve, reject) => {
      const look = (): void => {
        try {
          if (task.ending() || shutdown.aborted) resolve();
        } catch (error) {
          reject(error);
        }
      };
      const news = task.onNews(look);
      const timers = [setInterval(look, LIVENESS_CHECK_MS), setTimeout(resolve, seconds * 1000)];
      cleanups.push(() => news?.close(), ...timers.map((timer) => () => clearTimeout(timer)));
      if (task.isClaimed) look();
      else launch().then(look, reject);
    });
  } finally {
    for (const cleanup of cleanups) cleanup();
  }
  const ending = task.ending();
  // A deploy must not move a command to the background early: the next process re-attaches instead.
  if (!ending) shutdown.throwIfAborted();
  return ending;
}

export function shellActivities(
  home: RunnerHome,
  prepare: PrepareCommand,
  watcher: CommandWatcher,
  shutdown: AbortSignal,
): Handlers<ShellActivity> {
  async function kill(data: RunStore, key: string): Promise<Ending> {
    const task = home.of(data.run).task(key);
    const ending = await withOutput(data, task, await task.stop());
    await watcher.check(data.run, key);
    return ending;
  }

  return {
    async runCommand(data, input) {
      const command = await prepare(data, home.of(data.run), input);
      const ending = await runFor(command, input.waitSeconds, shutdown);
      return ending ? withOutput(data, command.task, ending) : null;
    },

    async startCommand({ run }, { key, source, label, timeoutSeconds }) {
      const workflowId = Context.current().info.workflowExecution?.workflowId ?? '';
      await watcher.watch({ run, workflowId, key, source, label, timeoutSeconds });
    },

    async backgroundCommand({ run }, { key }) {
      const ending = home.of(run).task(key).ending();
      // It then holds no slot and sends no heartbeat. The watcher completes it.
      if (!ending) throw new CompleteAsyncError();
      return { status: ending.status, exitCode: ending.exitCode };
    },

    killCommand: (data, { key }) => kill(data, key),

    async stopCommands(data, { keys }) {
      const killing = Promise.all(keys.map(async (key) => [key, await kill(data, key)] as const));
      const [endings] = await Promise.all([killing, home.of(data.run).stopProcesses()]);
      // The notifications read the output from the store; hundreds of last lines would only fill the history.
      return Object.fromEntries(endings.map(([key, { lastOutput: _, ...ending }]) => [key, ending]));
    },

    async readOutput(data, { key, offset }) {
      const folder = home.of(data.run);
      const task = folder.task(key);
      const { text, nextOffset, totalBytes } = new CommandLog(task.path).page(
        offset,
        PAGE_BYTES,
        task.ending() !== undefined,
      );
      const more =
        nextOffset < totalBytes
          ? `[${totalBytes - nextOffset} more bytes: continue with offset ${nextOffset}]`
          : `[end of the output so far, at offset ${nextOffset}]`;
      return { parts: [{ ref: await data.putBlob(forModel(text)) }, more] };
    },

    async writeStdin(data, { key, call, turn }) {
      const { text, close = false } = await getToolInput<'write_stdin'>(data, call);
      const name = [turn, call.index].map((count) => String(count).padStart(9, '0')).join('-');
      home.of(data.run).task(key).writeInput(name, text, close);
      return { parts: [`Sent ${Buffer.byteLength(text)} bytes${close ? ', and closed stdin' : ''}.`] };
    },
  };
}
