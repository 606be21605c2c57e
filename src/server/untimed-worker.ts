import { Worker } from '@temporalio/worker';

/**
 * Without the SDK's timer, which stops workflow code after five seconds by the clock. A process that was frozen for
 * that long sets it off, and Node aborts when a promise's callback is stopped (nodejs/node#38503).
 */
export class UntimedWorker extends Worker {
  protected static override createWorkflowCreator(
    ...[bundle, options, logger]: Parameters<typeof Worker.createWorkflowCreator>
  ): ReturnType<typeof Worker.createWorkflowCreator> {
    // The SDK hands it to `vm` as it is. With any number, `vm` starts a thread for each call into a workflow.
    const isolateExecutionTimeoutMs = undefined as never;
    return Worker.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs }, logger);
  }
}
