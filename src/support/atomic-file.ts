import { randomUUID } from 'node:crypto';
import {
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errorCode } from './errors.js';

// Most are synchronous on purpose: the files are small and on every step's path, where each trip
// through the thread pool costs more than the system call does.

function placeToStage(path: string): string {
  if (!existsSync(dirname(path))) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  return join(dirname(path), `.staged-${randomUUID()}`);
}

/** `publish` takes the staged file away. */
function stage(path: string, data: string | Uint8Array, publish: (staged: string) => void): void {
  const staged = placeToStage(path);
  try {
    writeFileSync(staged, data, { mode: 0o600 });
    publish(staged);
  } catch (error) {
    rmSync(staged, { force: true });
    throw error;
  }
}

/** Readers see the old content or the new, never a part. */
export function replaceFile(path: string, data: string | Uint8Array): void {
  stage(path, data, (staged) => renameSync(staged, path));
}

/** The same through the thread pool: the kernel makes a writer wait when much is still to reach the disk. */
export async function replaceLargeFile(
  path: string,
  data: string | Uint8Array | AsyncIterable<Uint8Array>,
): Promise<void> {
  const staged = placeToStage(path);
  try {
    await writeFile(staged, data, { mode: 0o600 });
    await rename(staged, path);
  } catch (error) {
    await rm(staged, { force: true });
    throw error;
  }
}

/** Creates the file whole, unless it exists. Returns whether this call made it. */
export function createFile(path: string, data: string | Uint8Array): boolean {
  if (existsSync(path)) return false;
  try {
    stage(path, data, (staged) => {
      linkSync(staged, path);
      unlinkSync(staged);
    });
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw error;
  }
}

export function readIfExists(path: string): Buffer | undefined {
  try {
    // Asked first: a miss is common, and an error with its stack costs more than the question.
    return statSync(path, { throwIfNoEntry: false }) && readFileSync(path);
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

export function readJsonIfExists<T>(path: string): T | undefined {
  const bytes = readIfExists(path);
  return bytes && (JSON.parse(bytes.toString()) as T);
}
