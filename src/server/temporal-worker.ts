import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import { HEARTBEAT_MS } from '../activities/harness.js';
import { WORKFLOW_BUNDLE_PATH } from '../support/workflow-bundle.js';
import type { Settings } from './settings.js';
import { temporalTarget } from './temporal.js';

/** A step that waits holds no slot, so this is only met by a thousand model calls or short commands at once. */
const MAX_ACTIVITIES = 2000;
/** After the grace period, how long cancelled activities get to report back. */
const REPORT_BACK_MS = 5000;

let hasRuntime = false;

function installRuntime(log: Logger): void {
  if (hasRuntime) return;
  hasRuntime = true;
  // Failed activities are ours to report: most are answers that the workflow expects.
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    log[level === 'ERROR' || message.startsWith('Failed to activate') ? 'error' : 'debug'](
      { ...meta, taskToken: undefined },
      message,
    );
  });
  Runtime.install({
    logger,
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
  });
}

export interface RunningWorker {
  /** Rejects if the worker fails for good. */
  done: Promise<void>;
  stop(): Promise<void>;
}

export interface WorkerPlan {
  taskQueue: string;
  activities: object;
  runsWorkflows: boolean;
}

export async function startWorker(
  settings: Settings,
  { taskQueue, activities, runsWorkflows }: WorkerPlan,
  log: Logger,
): Promise<RunningWorker> {
  installRuntime(log);
  const connection = await NativeConnection.connect(temporalTarget(settings));
  const graceMs = settings.MEANWHILE_GRACE_SECONDS * 1000;
  const worker = await Worker.create({
    connection,
    namespace: settings.TEMPORAL_NAMESPACE,
    taskQueue,
    activities,
    workflowBundle: runsWorkflows ? { codePath: WORKFLOW_BUNDLE_PATH } : undefined,
    // How long the runs of a worker that was killed wait for it before another takes them.
    stickyQueueScheduleToStartTimeout: '2 seconds',
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    maxConcurrentActivityTaskExecutions: MAX_ACTIVITIES,
    shutdownGraceTime: graceMs,
    shutdownForceTime: graceMs + REPORT_BACK_MS,
  });
  const done = worker.run().finally(() => connection.close());
  return {
    done,
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await done.catch((err: unknown) => log.warn({ err }, 'the worker did not stop cleanly'));
    },
  };
}
