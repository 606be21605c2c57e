import type { Handlers } from '../activities/harness.js';
import { modelActivities } from '../activities/model/activities.js';
import { journalActivities } from '../activities/run/activities.js';
import { webhookActivities } from '../activities/run/webhook.js';
import type { WorkerActivities } from '../workflows/activity-types.js';
import type { Host } from './host.js';
import { workflowUrl } from './temporal.js';
import { type RunningWorker, startWorker, type WorkerPlan } from './temporal-worker.js';

/** The workflows and the model. `alsoHandles` are the activities of a runner in the same process. */
export async function startWorkerRole(host: Host, alsoHandles: WorkerPlan['handlers'] = {}): Promise<RunningWorker> {
  const { settings, feed, vault } = host;
  const model = {
    apiKey: settings.ANTHROPIC_API_KEY,
    baseUrl: settings.ANTHROPIC_BASE_URL,
    idleSeconds: settings.MEANWHILE_MODEL_IDLE_SECONDS,
    maxOutputTokens: settings.MEANWHILE_MAX_OUTPUT_TOKENS,
    contextTokens: settings.MEANWHILE_CONTEXT_TOKENS,
    prices: settings.MEANWHILE_PRICES,
  };
  const webhooks = {
    allowPrivate: settings.MEANWHILE_WEBHOOK_ALLOW_PRIVATE,
    temporalUrl: (id: string) => workflowUrl(settings, id),
  };
  const own: Handlers<keyof WorkerActivities> = {
    ...journalActivities,
    ...modelActivities(model, feed),
    ...webhookActivities(webhooks, vault),
  };
  const worker = await startWorker(host, {
    taskQueue: settings.MEANWHILE_TASK_QUEUE,
    handlers: { ...own, ...alsoHandles },
    runsWorkflows: true,
  });
  host.lifetime.defer(worker.stop);
  return worker;
}
