import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { scheduleActivity, startChild, workflowInfo } from '@temporalio/workflow';
import type { RunKey } from '../domain/ids.js';
import { ACTIVITY_DEFAULTS } from './activity-caller.js';
import type { RunContext } from './run-context.js';

/** A workflow of its own, so that its retries neither hold the run open nor end with it. */
export async function deliverWebhook(run: RunKey, batch: number): Promise<void> {
  await scheduleActivity('sendWebhook', [{ run, batch }], {
    ...ACTIVITY_DEFAULTS,
    summary: 'POST webhook',
    scheduleToCloseTimeout: '24 hours',
    retry: { initialInterval: '1 second', maximumInterval: '1 hour' },
  });
}

/** Tells the run's webhook of its state in `batch`, which must be in the store already. */
export async function notifyWebhook({ config }: RunContext, batch: number): Promise<void> {
  if (!config.hasWebhook) return;
  try {
    await startChild(deliverWebhook, {
      workflowId: `${workflowInfo().workflowId}/webhook-${config.run.incarnation}-${batch}`,
      args: [config.run, batch],
      parentClosePolicy: 'ABANDON',
      cancellationType: 'ABANDON',
    });
  } catch (error) {
    // After a reset, it may be on its way already.
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}
