import { CancellationScope } from '@temporalio/workflow';

/** To a timer that goes by the clock, this wait is the same as a process that is frozen. */
export const frozen = (ms) =>
  CancellationScope.cancellable(async () => {
    await Promise.resolve();
    return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  });
