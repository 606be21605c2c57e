import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { scheduleActivity, startChild, workflowInfo } from '@temporalio/workflow';
import type { InputOf } from '../domain/activities.js';
import type { RunKey } from '../domain/ids.js';
import { ACTIVITY_DEFAULTS } from './activity-caller.js';
import type { RunContext } from './run-context.js';

type Topic = InputOf<'sendWebhook'>['topic'];

/** A workflow of its own, so that its retries neither hold the run open nor end with it. */
export async function deliverWebhook(run: RunKey, batch: number, topic?: Topic): Promise<void> {
  await scheduleActivity('sendWebhook', [{ run, batch, topic }], {
    ...ACTIVITY_DEFAULTS,
    summary: 'POST webhook',
    scheduleToCloseTimeout: '24 hours',
    retry: { initialInterval: '1 second', maximumInterval: '1 hour' },
  });
}

/** Tells the run's webhook of its state in `batch`, which must be in the store already. */
export async function notifyWebhook({ config }: RunContext, batch: number, topic?: Topic): Promise<void> {
  if (!config.hasWebhook) return;
  try {
    await startChild(deliverWebhook, {
      workflowId: `${workflowInfo().workflowId}/webhook-${config.run.incarnation}-${batch}${topic ? `-${topic}` : ''}`,
      args: topic ? [config.run, batch, topic] : [config.run, batch],
      parentClosePolicy: 'ABANDON',
      cancellationType: 'ABANDON',
    });
  } catch (error) {
    // After a reset, it may be on its way already.
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}
