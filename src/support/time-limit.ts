import { runInNewContext } from 'node:vm';
import { errorCode } from './errors.js';

export class TooSlow extends Error {}

/**
 * Stops `work` once it has computed for about `ms`. Node's timer also counts the time in which the process was frozen
 * or starved, so work that got too little of the processor is begun again, and must be safe to repeat.
 */
export function withinTime<T>(ms: number, work: () => T): T {
  const before = process.cpuUsage();
  for (;;) {
    try {
      return runInNewContext('work()', { work }, { timeout: ms });
    } catch (error) {
      if (errorCode(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      const { user, system } = process.cpuUsage(before);
      if ((user + system) / 1000 >= ms / 2) throw new TooSlow(`it takes over ${ms / 1000} s`);
    }
  }
}
