import {
  existsSync,
  type FSWatcher,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  watch,
} from 'node:fs';
import { join } from 'node:path';
import type { Ending } from '../../domain/tasks.js';
import { createFile, readIfExists } from '../../support/atomic-file.js';
import { errorCode } from '../../support/errors.js';
import { isAlive, killMarked, signalProcess } from '../../support/processes.js';
import { pause } from '../../support/repeat.js';
import { localLog } from './local-log.js';
import type { LogSource } from './log.js';

/** A claim that no supervisor made: the command was killed before it started, and now never will. */
const CANCELLED = 'cancelled';
const RESIGNAL_MS = 25;

export const LOST_REASON = 'its supervisor died, so its outcome is unknown; it will not be run again';

/** A command's folder is the truth about it. supervisor.pl lists what is in it. */
export class TaskFolder {
  constructor(
    readonly path: string,
    /** In the environment of each process of the command, to find them if the supervisor is gone. */
    private readonly id: string,
  ) {}

  get markerVariable(): Record<string, string> {
    return { MEANWHILE_TASK: this.id };
  }

  get marker(): string {
    return `MEANWHILE_TASK=${this.id}`;
  }

  get log(): LogSource {
    return localLog(this.path);
  }

  writeCommand(command: string): void {
    createFile(join(this.path, 'command'), command);
  }

  /** Something about the command that its output does not show. The model reads it below that output. */
  addRemark(name: string, text: string): void {
    createFile(join(this.path, 'remarks', name), text);
  }

  get remarks(): string[] {
    const folder = join(this.path, 'remarks');
    const names = existsSync(folder) ? readdirSync(folder).filter((name) => !name.startsWith('.')) : [];
    const remarks = names.map((name) => readFileSync(join(folder, name), 'utf8'));
    if (this.#readLink('dropped'))
      remarks.push('Part of this output is missing: it could not be written, as on a full disk.');
    const { leftRunning } = this;
    if (leftRunning.length > 0) remarks.push(`It left running: ${leftRunning.join('; ')}`);
    return remarks;
  }

  /** The command lines of what was still running when the command ended, unless all of that has gone. */
  get leftRunning(): string[] {
    const { target = 'yes' } = this.#readLink('lingering') ?? {};
    return target === 'yes' ? [] : target.split('\n');
  }

  get script(): string {
    return readIfExists(join(this.path, 'command'))?.toString() ?? '';
  }

  /** By the clock that stamps the workspace's files. Nothing where it has not started. */
  get span(): { from: number; to: number } | undefined {
    const claim = this.#readLink('claim');
    if (!claim || claim.target === CANCELLED) return undefined;
    return { from: claim.madeAt, to: this.#readLink('exit')?.madeAt ?? Number.POSITIVE_INFINITY };
  }

  /** Calls `listener` when the supervisor has news. Without a watch to spare, the caller's own checks must do. */
  onNews(listener: () => void): FSWatcher | undefined {
    try {
      return watch(join(this.path, 'command'), { persistent: false }, listener).on('error', listener);
    } catch {
      return undefined;
    }
  }

  get isClaimed(): boolean {
    return this.#readLink('claim') !== undefined;
  }

  /** The length of the output when the `notify_on` text had appeared in it. */
  get matchedAt(): number | undefined {
    const link = this.#readLink('matched');
    return link && Number(link.target);
  }

  /** Nothing while the command has not started, or is running. */
  ending(): Ending | undefined {
    const claim = this.#readLink('claim');
    if (!claim) return undefined;
    if (claim.target === CANCELLED) return { status: 'killed', endedAt: claim.madeAt };
    // In this order: a supervisor records the exit before it goes.
    const wasAlive = isAlive(claim.target);
    const exit = this.#readLink('exit');
    if (!exit)
      return wasAlive
        ? undefined
        : { status: 'lost', reason: LOST_REASON, startedAt: claim.madeAt, endedAt: Date.now() };
    const [status, code] = exit.target.split(' ');
    return {
      status: status as Ending['status'],
      exitCode: code ? Number(code) : undefined,
      startedAt: claim.madeAt,
      endedAt: exit.madeAt,
    };
  }

  /** Returns when the command and everything that it started are gone, or can no longer start. */
  async stop(): Promise<Ending> {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    try {
      if (!this.isClaimed) symlinkSync(CANCELLED, join(this.path, 'claim'));
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw error;
    }
    const supervisor = this.#readLink('claim')?.target ?? CANCELLED;
    while (supervisor !== CANCELLED && isAlive(supervisor)) {
      signalProcess(supervisor, 'SIGUSR1');
      await pause(RESIGNAL_MS);
    }
    const ending = this.ending() as Ending;
    // Either means that the supervisor was killed with processes still in its care.
    if (ending.status === 'lost' || this.#readLink('lingering')) await killMarked(this.marker);
    return ending;
  }

  /** The name makes a repeated write a no-op. Returns the length of the output when it was first written. */
  async writeInput(name: string, text: string, close: boolean): Promise<number> {
    const offsetPath = join(this.path, 'stdin', `offset-${name}`);
    createFile(offsetPath, String(await this.log.size()));
    createFile(join(this.path, 'stdin', close ? `${name}.close` : name), text);
    const supervisor = this.#readLink('claim')?.target ?? CANCELLED;
    if (supervisor !== CANCELLED) signalProcess(supervisor, 'SIGUSR2');
    return Number(readFileSync(offsetPath, 'utf8'));
  }

  #readLink(name: string): { target: string; madeAt: number } | undefined {
    const path = join(this.path, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats && { target: readlinkSync(path), madeAt: Math.round(stats.mtimeMs) };
  }
}
