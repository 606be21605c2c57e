import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { hashOf } from '../store/run-store.js';
import { createFile } from '../support/atomic-file.js';
import { errorCode, messageOf, UsageError } from '../support/errors.js';
import { type Settings, tokenFile } from './settings.js';

export interface DataFolder {
  /** With links followed. */
  path: string;
  release(): void;
}

/** The lock is an abstract socket, which the kernel frees the moment its process dies: it is never stale. */
export async function lockDataFolder(given: string): Promise<DataFolder> {
  try {
    mkdirSync(given, { recursive: true, mode: 0o700 });
    createFile(join(given, '.gitignore'), '*\n');
  } catch (error) {
    throw new UsageError(`MEANWHILE_DATA_DIR cannot be used: ${messageOf(error)}`);
  }
  const path = realpathSync(given);
  const lock = createServer((socket) => socket.destroy()).listen(`\0meanwhile-${hashOf(path)}`);
  await once(lock, 'listening').catch((error: unknown) => {
    if (errorCode(error) !== 'EADDRINUSE') throw error;
    throw new UsageError(
      `Another Meanwhile server is already using the data folder ${path}. Stop it, or set MEANWHILE_DATA_DIR.`,
    );
  });
  return { path, release: () => lock.close() };
}

export function ensureToken(settings: Settings): string {
  if (settings.MEANWHILE_API_TOKEN) return settings.MEANWHILE_API_TOKEN;
  createFile(tokenFile(settings), `${randomBytes(24).toString('base64url')}\n`);
  const token = readFileSync(tokenFile(settings), 'utf8').trim();
  if (!token) throw new UsageError(`${tokenFile(settings)} is empty. Remove it, and a new token is made.`);
  return token;
}
