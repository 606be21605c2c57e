import type { RunEvent } from '../contract/events.js';
import type { Run, TaskStatus } from '../contract/responses.js';
import { hasEnded, isLive } from '../contract/status.js';
import type { Batch } from '../domain/journal.js';
import type { TaskRecord } from '../domain/tasks.js';
import { type LogPage, type LogSource, readLogPage } from '../runner/commands/log.js';
import { changesOf } from '../store/feed.js';
import { latestBatch } from '../store/journal.js';
import type { RunStore } from '../store/run-store.js';
import { pause, withTimeout } from '../support/repeat.js';
import type { RunDependencies } from './dependencies.js';
import { eventsOf } from './event-stream.js';
import { findTask, type OpenRun, type RunReader } from './run-reader.js';
import { withPendingInput } from './views.js';

/** Logs are written by the supervisor, which tells no one: a follower looks again after this long. */
const FOLLOW_MS = 150;
const OUTPUT_PAGE_BYTES = 8 * 1024 * 1024;

/** The reads that wait for a run to change. */
export class RunFollower {
  constructor(
    private readonly deps: RunDependencies,
    private readonly reader: RunReader,
  ) {}

  /** The run once it has ended or, if that counts, needs approval; or as it is when the time is up. */
  async waitFor(run: OpenRun, seconds: number, signal: AbortSignal, approvalCounts = true): Promise<Run> {
    let batch: Batch | undefined;
    await withTimeout(seconds * 1000, signal, async (over) => {
      for await (const _ of changesOf(this.deps.feed, run.data.run, over)) {
        batch = await latestBatch(run.data, batch);
        const snapshot = (await withPendingInput(run.data, batch))?.snapshot;
        if (snapshot && (hasEnded(snapshot) || (approvalCounts && snapshot.approval))) return;
      }
    });
    return this.reader.view(run, batch);
  }

  events({ data }: OpenRun, afterId: number, signal: AbortSignal): AsyncGenerator<RunEvent> {
    return eventsOf(data, this.deps.feed, afterId, signal);
  }

  /** Waits up to `wait` seconds for there to be any. */
  async taskOutput(
    { data }: OpenRun,
    idOrName: string,
    { offset, wait = 0 }: { offset: number; wait?: number },
    signal: AbortSignal,
  ): Promise<LogPage & { status: TaskStatus }> {
    for (const deadline = Date.now() + wait * 1000; ; await pause(FOLLOW_MS, signal)) {
      // Status first: a task that reads as ended has all of its output.
      const task = await findTask(data, idOrName);
      const log = await this.#logOf(data, task);
      const page = await readLogPage(log, offset, OUTPUT_PAGE_BYTES, !isLive(task));
      if (page.text || !isLive(task) || Date.now() >= deadline || signal.aborted)
        return { ...page, status: task.status };
    }
  }

  /** Only a task that ran a process has a log. Another's output is that of its ending. */
  async #logOf(data: RunStore, { key, kind = 'command', output }: TaskRecord): Promise<LogSource> {
    if (kind === 'command') return this.deps.workspaces.log(data, key);
    const bytes = output ? await data.getBlob(output) : Buffer.of();
    return { size: async () => bytes.length, read: async (offset, length) => bytes.subarray(offset, offset + length) };
  }
}
