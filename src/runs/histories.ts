// A run's executions in Temporal: one for each continue-as-new, and for each message after an ending.
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { type History, historyToJSON } from '@temporalio/common/proto-utils';
import type { RunConfig } from '../domain/run-config.js';
import type { RunRecord } from '../store/catalog.js';

async function executionsOf(temporal: Client, { workflowId }: RunRecord): Promise<Set<string>> {
  const runIds = new Set<string>();
  // The id's characters were checked when the run was made: none is special in a query.
  for await (const { runId } of temporal.workflow.list({ query: `WorkflowId = "${workflowId}"` })) runIds.add(runId);
  // The list lags behind.
  const latest = await temporal.workflow.getHandle(workflowId).describe().catch(nothingIfNotFound);
  return latest ? runIds.add(latest.runId) : runIds;
}

function nothingIfNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError || (error as { cause?: { code?: number } }).cause?.code === 5)
    return undefined;
  throw error;
}

/** Oldest first, in the JSON form that Temporal's own tools read and write. */
export async function exportHistories(temporal: Client, record: RunRecord): Promise<unknown[]> {
  const histories: { startedAt: number; history: History }[] = [];
  const runIds = await executionsOf(temporal, record);
  for (const runId of runIds) {
    const history = await temporal.workflow.getHandle(record.workflowId, runId).fetchHistory().catch(nothingIfNotFound);
    const [first] = history?.events ?? [];
    const started = first?.workflowExecutionStartedEventAttributes;
    const [input] = started?.input?.payloads ?? [];
    if (
      !history ||
      !input ||
      defaultPayloadConverter.fromPayload<RunConfig>(input).run.incarnation !== record.config.run.incarnation
    )
      continue;
    if (started?.continuedExecutionRunId) runIds.add(started.continuedExecutionRunId);
    histories.push({ startedAt: Number(first?.eventTime?.seconds) + (first?.eventTime?.nanos ?? 0) / 1e9, history });
  }
  return histories.sort((a, b) => a.startedAt - b.startedAt).map(({ history }) => JSON.parse(historyToJSON(history)));
}

/** They hold previews of prompts and output. */
export async function deleteHistories(temporal: Client, record: RunRecord): Promise<void> {
  for (const runId of await executionsOf(temporal, record)) {
    const workflowExecution = { workflowId: record.workflowId, runId };
    await temporal.workflowService.deleteWorkflowExecution({
      namespace: temporal.options.namespace,
      workflowExecution,
    });
  }
}
