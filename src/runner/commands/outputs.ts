import type { Ref } from '../../domain/ids.js';
import { failure, type StoredInstructions, type StoredPart, success, type ToolResult } from '../../domain/results.js';
import { type Ending, EXCERPT_BYTES, type OutputRequest } from '../../domain/tasks.js';
import type { RunStore } from '../../store/run-store.js';
import type { Vault } from '../../store/vault.js';
import { maskFor } from '../../support/mask.js';
import { pause } from '../../support/repeat.js';
import { endOf } from '../../support/text.js';
import { resolveInside } from '../files/confined-path.js';
import type { RunnerHome } from '../run-folder.js';
import { traitsOf } from '../scripts/traits.js';
import { instructionsOnWayTo, storeInstructions } from '../workspace/instructions.js';
import { excerptOf, forModel, type LogSource, readLogPage, startOfLast } from './log.js';
import { searchLog } from './log-search.js';
import { type LogPublisher, storedLog } from './stored-log.js';
import type { TaskFolder } from './task-folder.js';

const PAGE_BYTES = 49_000;
const MAX_FOLDERS = 5;
/** No event says that a program has answered, so a pause in its output is taken to. */
const ANSWER_PAUSE_MS = 500;
const ANSWER_POLL_MS = 25;
const LONGEST_ANSWER_MS = 10_000;

/** Where the output is: on this runner, or in the store for a command that ran elsewhere. */
export function logOf(data: RunStore, task: TaskFolder, key: string): LogSource {
  return task.isClaimed ? task.log : storedLog(data, key);
}

function withRemarks(output: string, remarks: string[]): string {
  return remarks.length === 0
    ? output
    : [output.trimEnd(), ...remarks.map((remark) => `[${remark}]`)].join('\n').trimStart();
}

/** Puts commands' output into the store, for the model and, in a pool of runners, for the API. */
export class Outputs {
  constructor(
    private readonly home: RunnerHome,
    private readonly vault: Vault,
    private readonly publisher?: LogPublisher,
  ) {}

  async publish(data: RunStore, key: string): Promise<void> {
    await this.publisher?.publish(data, key, this.home.of(data.run).task(key).log);
  }

  /** Makes an ending ready to send: its output goes to the store, and at most the last line into the history. */
  async attachTo(data: RunStore, key: string, ending: Ending): Promise<Ending> {
    const task = this.home.of(data.run).task(key);
    // Nothing supervises what is left of a lost command, so nothing would time it out.
    if (ending.status === 'lost') await task.stop();
    const outputBytes = await task.log.size();
    const text = withRemarks(await excerptOf(task.log, outputBytes), task.remarks);
    const [kept, instructions] = await Promise.all([
      text ? this.#keep(data, text) : undefined,
      this.#instructionsFor(data, task),
      this.publish(data, key),
    ]);
    return {
      ...ending,
      output: kept?.ref,
      lastOutput: kept?.lastOutput,
      outputBytes,
      isCut: outputBytes > EXCERPT_BYTES || undefined,
      leftProcesses: task.leftRunning.length > 0 || undefined,
      instructions,
    };
  }

  async upTo(data: RunStore, key: string, length: number): Promise<Ref> {
    return (await this.#keep(data, await excerptOf(this.home.of(data.run).task(key).log, length))).ref;
  }

  /** A negative offset counts from the end. */
  async page(data: RunStore, key: string, { offset, pattern }: OutputRequest): Promise<ToolResult> {
    const task = this.home.of(data.run).task(key);
    const log = logOf(data, task, key);
    const isComplete = task.ending() !== undefined;
    const start = offset < 0 ? await startOfLast(log, -offset) : offset;
    if (pattern !== undefined) {
      const found = await searchLog(log, start, pattern);
      if ('error' in found) return failure(found.error);
      return success({ ref: (await this.#keep(data, withRemarks(found.text, task.remarks))).ref });
    }

    const { text, nextOffset, totalBytes } = await readLogPage(log, start, PAGE_BYTES, isComplete);
    const left = totalBytes - nextOffset;
    const before = offset < 0 && start > 0 ? `[${start} earlier bytes: read them from offset 0]\n` : '';
    let after = isComplete ? '[end of the output]' : `[end of the output so far, at offset ${nextOffset}]`;
    if (left > 0) after = `[${left} more bytes: continue with offset ${nextOffset}]`;
    else if (totalBytes === 0) after = isComplete ? '[no output]' : '[no output so far]';
    return success({ ref: (await this.#keep(data, withRemarks(before + forModel(text), task.remarks))).ref }, after);
  }

  /** What the command prints from `offset` on, once it pauses or ends, or `seconds` pass with nothing. */
  async following(data: RunStore, key: string, offset: number, seconds: number): Promise<StoredPart[]> {
    const task = this.home.of(data.run).task(key);
    const giveUpAt = Date.now() + LONGEST_ANSWER_MS;
    let [size, quietAt] = [offset, Date.now() + seconds * 1000];
    for (let hasEnded = false; !hasEnded && Date.now() < Math.min(quietAt, giveUpAt); await pause(ANSWER_POLL_MS)) {
      hasEnded = task.ending() !== undefined;
      const grown = await task.log.size();
      if (grown > size) [size, quietAt] = [grown, Date.now() + ANSWER_PAUSE_MS];
    }
    const text = await excerptOf(task.log, size, offset);
    const output = text ? [{ ref: (await this.#keep(data, text)).ref }] : [];
    if (task.ending()) return [...output, '[the task has ended]'];
    return [
      ...output,
      `[${text ? 'more may follow' : `no output in ${seconds} s`}: check_background reads on from offset ${size}]`,
    ];
  }

  async #instructionsFor(data: RunStore, task: TaskFolder): Promise<StoredInstructions[] | undefined> {
    const { script } = task;
    if (!/\bcd\s/.test(script)) return undefined;
    const { place } = this.home.of(data.run);
    const folders = await Promise.all(
      traitsOf(script)
        .folders.slice(0, MAX_FOLDERS)
        .map((folder) => resolveInside(place, folder).catch(() => '.')),
    );
    const found = (await Promise.all(folders.map((folder) => instructionsOnWayTo(place, folder)))).flat();
    return found.length > 0
      ? storeInstructions(data, found, maskFor(this.vault.open(data, await data.read('spec')).secrets))
      : undefined;
  }

  /** The supervisor has masked the log, but colour codes may have split a secret that is now whole again. */
  async #keep(data: RunStore, text: string): Promise<{ ref: Ref; lastOutput?: string }> {
    const spec = await data.read('spec');
    const masked = maskFor(this.vault.open(data, spec).secrets)(text);
    return { ref: await data.putBlob(masked), lastOutput: spec.previews ? endOf(masked.trimEnd(), 120) : undefined };
  }
}
