import { NativeConnection, type WorkerOptions } from '@temporalio/worker';
import { type Handler, toActivities } from '../activities/harness.js';
import { MODEL_HEARTBEAT_MS } from '../activities/heartbeats.js';
import { WORKFLOW_BUNDLE_PATH } from '../support/workflow-bundle.js';
import type { Host } from './host.js';
import { temporalTarget } from './temporal.js';
import { UntimedWorker } from './untimed-worker.js';

/** A step that waits holds no slot, so this is only met by as many model calls or short commands at once. */
const MAX_ACTIVITIES = 2000;
/** After the grace period, how long cancelled activities get to report back. */
const REPORT_BACK_MS = 5000;

export interface WorkerPlan {
  taskQueue: string;
  handlers: Record<string, Handler>;
  runsWorkflows: boolean;
  options?: Partial<WorkerOptions>;
  /** Called while the workflow thread loads, when the main thread has nothing to do. */
  whileStarting?: () => unknown;
}

export interface RunningWorker {
  /** How long it has been since an activity or a workflow task was under way. */
  idleMs(): number;
  stop(): Promise<void>;
}

export async function startWorker(
  host: Host,
  { taskQueue, handlers, runsWorkflows, options, whileStarting }: WorkerPlan,
): Promise<RunningWorker> {
  const { settings, lifetime, log } = host;
  let busyAt = Date.now();
  const noted = Object.entries(handlers).map(([name, handler]): [string, Handler] => [
    name,
    (data, input) =>
      Promise.resolve(handler(data, input)).finally(() => {
        busyAt = Date.now();
      }),
  ]);
  const connection = await NativeConnection.connect({
    ...temporalTarget(settings),
    // The embedded server is on loopback, where compressing costs more than it saves.
    grpcCompression: { codec: settings.TEMPORAL_ADDRESS ? 'gzip' : 'none' },
  });
  const graceMs = settings.MEANWHILE_GRACE_SECONDS * 1000;
  const creating = UntimedWorker.create({
    connection,
    namespace: settings.TEMPORAL_NAMESPACE,
    taskQueue,
    activities: toActivities(Object.fromEntries(noted), host),
    workflowBundle: runsWorkflows ? { codePath: WORKFLOW_BUNDLE_PATH } : undefined,
    // How long the runs of a worker that was killed wait for it before another takes them.
    stickyQueueScheduleToStartTimeout: '2 seconds',
    maxHeartbeatThrottleInterval: MODEL_HEARTBEAT_MS,
    maxConcurrentActivityTaskExecutions: MAX_ACTIVITIES,
    shutdownGraceTime: graceMs,
    shutdownForceTime: graceMs + REPORT_BACK_MS,
    ...options,
  });
  const [worker] = await Promise.all([creating, whileStarting?.()]);
  const done = worker.run().finally(() => connection.close());
  lifetime.dependOn(done);
  return {
    idleMs() {
      const { numInFlightActivities, numInFlightWorkflowActivations } = worker.getStatus();
      if (numInFlightActivities + numInFlightWorkflowActivations > 0) busyAt = Date.now();
      return Date.now() - busyAt;
    },
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await done.catch((err: unknown) => log.warn({ err }, 'the worker did not stop cleanly'));
    },
  };
}
