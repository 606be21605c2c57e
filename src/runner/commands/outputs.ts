import type { Ref } from '../../domain/ids.js';
import type { ToolResult } from '../../domain/results.js';
import type { Ending } from '../../domain/tasks.js';
import type { RunStore } from '../../store/run-store.js';
import type { Vault } from '../../store/vault.js';
import { maskFor } from '../../support/mask.js';
import { endOf } from '../../support/text.js';
import type { RunnerHome } from '../run-folder.js';
import { excerptOf, forModel, type LogSource, readLogPage } from './log.js';
import { type LogPublisher, storedLog } from './stored-log.js';
import type { TaskFolder } from './task-folder.js';

const PAGE_BYTES = 49_000;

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
    const text = withRemarks(await excerptOf(task.log), task.remarks);
    if (!text) return this.publish(data, key).then(() => ending);
    const [{ ref, lastOutput }] = await Promise.all([this.#keep(data, text), this.publish(data, key)]);
    return { ...ending, output: ref, lastOutput };
  }

  async upTo(data: RunStore, key: string, length: number): Promise<Ref> {
    return (await this.#keep(data, await excerptOf(this.home.of(data.run).task(key).log, length))).ref;
  }

  async page(data: RunStore, key: string, offset: number): Promise<ToolResult> {
    const task = this.home.of(data.run).task(key);
    const { text, nextOffset, totalBytes } = await readLogPage(
      logOf(data, task, key),
      offset,
      PAGE_BYTES,
      task.ending() !== undefined,
    );
    const left = totalBytes - nextOffset;
    const more =
      left > 0
        ? `[${left} more bytes: continue with offset ${nextOffset}]`
        : `[end of the output so far, at offset ${nextOffset}]`;
    return { parts: [{ ref: (await this.#keep(data, forModel(text))).ref }, more] };
  }

  /** The supervisor has masked the log, but colour codes may have split a secret that is now whole again. */
  async #keep(data: RunStore, text: string): Promise<{ ref: Ref; lastOutput?: string }> {
    const spec = await data.read('spec');
    const masked = maskFor(this.vault.open(data, spec).secrets)(text);
    return { ref: await data.putBlob(masked), lastOutput: spec.previews ? endOf(masked.trimEnd(), 120) : undefined };
  }
}
