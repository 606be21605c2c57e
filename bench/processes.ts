// What /proc says of memory and CPU.
import { readdirSync, readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

export function readProc(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

const statOf = (pid) => readProc(pid, 'stat').replace(/.*\) /s, '').split(' ');
const total = (pids, of) => pids.reduce((sum, pid) => sum + (of(pid) || 0), 0);

export const megabytes = (pids) =>
  total(pids, (pid) => Number(/^Pss: +(\d+)/m.exec(readProc(pid, 'smaps_rollup'))?.[1])) / 1024;

const ticksIn = (fields) => Number(fields[11]) + Number(fields[12]);
export const cpuMs = (pids) => total(pids, (pid) => ticksIn(statOf(pid))) * MS_PER_TICK;
export const threadsOf = (pid) => readdirSync(`/proc/${pid}/task`).map((thread) => `${pid}/task/${thread}`);

/** Of every process, those that have ended too. */
export function machineCpuMs() {
  const [user, nice, system] = readFileSync('/proc/stat', 'latin1').split(/\s+/, 4).slice(1).map(Number);
  return (user + nice + system) * MS_PER_TICK;
}

export function descendantsOf(root) {
  const children = new Map();
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    const parent = Number(statOf(pid)[1]);
    children.set(parent, [...(children.get(parent) ?? []), pid]);
  }
  const below = (pid) => (children.get(pid) ?? []).flatMap((child) => [child, ...below(child)]);
  return below(root);
}

export const isTemporal = (pid) => readProc(pid, 'cmdline').includes('\0start-dev\0');

/** What a virtual machine's host has taken from its cores, summed over them. It grows in steps of 10 ms. */
export const stolenMs = () => Number(readFileSync('/proc/stat', 'latin1').split(/\s+/, 9)[8]) * MS_PER_TICK;
