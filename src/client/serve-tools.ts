import type { RunEvent } from '../contract/events.js';
import type { TaskResult } from '../contract/requests.js';
import type { PendingCall, Run } from '../contract/responses.js';
import { messageOf } from '../support/errors.js';
import { MeanwhileError } from './error.js';

/** What it returns is the output, and what it throws an error for the model. `signal` aborts when no answer is wanted any more. */
// biome-ignore lint/suspicious/noExplicitAny: the server has checked it against a schema that types do not know
export type ToolHandler = (input: any, context: { call: PendingCall; signal: AbortSignal }) => unknown;
export type ToolHandlers = Record<string, ToolHandler>;

interface Serving {
  client: {
    events(id: string, options: { signal: AbortSignal }): AsyncGenerator<RunEvent>;
    answer(id: string, taskId: string, result: TaskResult): Promise<void>;
  };
  readRun(): Promise<Run>;
  handlers: ToolHandlers;
  signal?: AbortSignal;
}

const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof MeanwhileError && statuses.includes(error.status);

async function carryOut({ client, handlers }: Serving, call: PendingCall, signal: AbortSignal): Promise<void> {
  let result: TaskResult;
  try {
    const output = (await handlers[call.tool]?.(call.input, { call, signal })) ?? '';
    result = { output: typeof output === 'string' ? output : JSON.stringify(output) };
  } catch (error) {
    result = { output: messageOf(error), isError: true };
  }
  if (signal.aborted) return;
  const answer = (given: TaskResult): Promise<void> => client.answer(call.runId, call.taskId, given);
  await answer(result)
    .catch((error: unknown) => {
      if (!hasStatus(error, 400, 413)) throw error;
      return answer({ output: `The tool ran, but its result was refused: ${messageOf(error)}`, isError: true });
    })
    .catch((error: unknown) => (hasStatus(error, 409) ? undefined : Promise.reject(error)));
}

export async function serveTools(serving: Serving): Promise<Run> {
  const { client, readRun, handlers } = serving;
  const stop = new AbortController();
  const signal = serving.signal ? AbortSignal.any([serving.signal, stop.signal]) : stop.signal;
  const taken = new Map<string, AbortController>();

  function takeUp({ pendingCalls }: Run): void {
    for (const call of pendingCalls) {
      if (taken.has(call.taskId) || !Object.hasOwn(handlers, call.tool)) continue;
      const unwanted = new AbortController();
      taken.set(call.taskId, unwanted);
      carryOut(serving, call, unwanted.signal).catch((error: unknown) => stop.abort(error));
    }
  }

  try {
    const first = await readRun();
    takeUp(first);
    for await (const event of client.events(first.id, { signal })) {
      if (event.type === 'task.ended') taken.get(event.task.id)?.abort();
      else if (event.type === 'call.ended') taken.get(event.taskId)?.abort();
      // An event only says when to look: the call that it tells of may have been answered long ago.
      else if (event.type === 'call.pending' && event.at >= first.updatedAt && !taken.has(event.call.taskId))
        takeUp(await readRun());
    }
    return await readRun();
  } finally {
    for (const unwanted of taken.values()) unwanted.abort();
  }
}
