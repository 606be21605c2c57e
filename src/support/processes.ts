import { readdirSync, readFileSync } from 'node:fs';
import { errorCode } from './errors.js';
import { pause } from './repeat.js';

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch (error) {
    // Gone, or another user's. Anything else (no descriptors left, say) must not pass for a death.
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(errorCode(error) ?? '')) return '';
    throw error;
  }
}

let bootId: string | undefined;

/** `pid:start time:boot id`, which no later process shares. The supervisor builds the same string. */
export function identityOf(pid: number): string | undefined {
  const stat = readProc(`${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // A process shows as a zombie once its first thread has gone; its others may still hold its sockets.
  if (!stat || (fields[0] === 'Z' && fields[17] === '1')) return undefined;
  bootId ??= readProc('sys/kernel/random/boot_id').trim();
  return `${pid}:${fields[19]}:${bootId}`;
}

export function isAlive(identity: string): boolean {
  return identityOf(Number.parseInt(identity, 10)) === identity;
}

export function signalProcess(identity: string, signal: NodeJS.Signals): void {
  try {
    if (isAlive(identity)) process.kill(Number.parseInt(identity, 10), signal);
  } catch (error) {
    if (errorCode(error) !== 'ESRCH') throw error;
  }
}

export function hasMarker(pid: number, marker: string): boolean {
  return `\0${readProc(`${pid}/environ`)}`.includes(`\0${marker}\0`);
}

/** The processes that inherited the environment entry `marker`, which must be unique to what we started. */
export function processesMarked(marker: string): string[] {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && hasMarker(Number(name), marker))
    .flatMap((pid) => identityOf(Number(pid)) ?? []);
}

export async function killMarked(marker: string): Promise<void> {
  for (let found = processesMarked(marker); found.length > 0; found = processesMarked(marker)) {
    for (const identity of found) signalProcess(identity, 'SIGKILL');
    // A dying process loses its environment before it closes its sockets.
    while (found.some(isAlive)) await pause(10);
  }
}
