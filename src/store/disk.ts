// The disk under a store in a folder. A command can fill it, and then even stopping a run needs room.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rename, rm, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** What Temporal and the store need in order to end some dozens of runs. */
const RESERVE_MEGABYTES = 32;
const MEGABYTE = 1024 * 1024;
/** Random, so that a file system cannot compress it away. */
const FILLING = randomBytes(MEGABYTE);
const PROBE_BYTES = MEGABYTE / 4;

export class Disk {
  #probing: Promise<void> | undefined;

  constructor(
    private readonly folders: string[],
    /** A file that holds room back. */
    private readonly reserve?: string,
  ) {}

  /** Throws what a write would. Only a write tells of a quota, of inodes and of a read-only mount too. */
  probe(): Promise<void> {
    this.#probing ??= Promise.all(this.folders.map(writeAndRemove))
      .then(() => {})
      .finally(() => {
        this.#probing = undefined;
      });
    return this.#probing;
  }

  async releaseReserve(): Promise<void> {
    if (this.reserve) await rm(this.reserve, { force: true });
  }

  /** Only when as much again is free, or it would take back the room that it has just made. */
  async restoreReserve(): Promise<void> {
    const { reserve } = this;
    if (!reserve || existsSync(reserve)) return;
    const { bavail, bsize } = await statfs(join(reserve, '..'));
    if (bavail * bsize < 2 * RESERVE_MEGABYTES * MEGABYTE) return;
    const staged = `${reserve}.staged`;
    try {
      await writeFile(staged, Array<Buffer>(RESERVE_MEGABYTES).fill(FILLING), { mode: 0o600 });
      await rename(staged, reserve);
    } finally {
      await rm(staged, { force: true });
    }
  }
}

async function writeAndRemove(folder: string): Promise<void> {
  const path = join(folder, `.probe-${randomUUID()}`);
  try {
    await writeFile(path, FILLING.subarray(0, PROBE_BYTES));
  } finally {
    await rm(path, { force: true });
  }
}
