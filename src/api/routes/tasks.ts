import { createRoute, type OpenAPIHono } from '@hono/zod-openapi';
import { z } from 'zod';
import { NEXT_OFFSET_HEADER, TASK_STATUS_HEADER } from '../../contract/constants.js';
import { pageSchema, Task, TaskStatus } from '../../contract/responses.js';
import { isLive } from '../../contract/status.js';
import type { TaskRecord } from '../../domain/tasks.js';
import { readLogPage } from '../../runner/commands/log.js';
import type { RunService } from '../../runs/run-service.js';
import { viewOfTask } from '../../runs/views.js';
import { latestBatch, readTasks } from '../../store/journal.js';
import type { RunStore } from '../../store/run-store.js';
import { pause } from '../../support/repeat.js';
import { clip } from '../../support/text.js';
import { RequestError } from '../errors.js';
import { byteOffset, errorResponses, json, runParams, waitSeconds } from './describe.js';

/** Logs are written by the supervisor, which tells no one: a follower looks again after this long. */
const FOLLOW_MS = 150;
const OUTPUT_PAGE_BYTES = 8 * 1024 * 1024;

const taskParams = runParams.extend({ taskId: z.string().describe('An id, or a name, which means its latest task.') });

const list = createRoute({
  method: 'get',
  path: '/v1/runs/{id}/tasks',
  operationId: 'listTasks',
  summary: "The run's background tasks",
  request: { params: runParams },
  responses: { 200: json(pageSchema(Task), 'All of them, oldest first.'), ...errorResponses },
});

const output = createRoute({
  method: 'get',
  path: '/v1/runs/{id}/tasks/{taskId}/output',
  operationId: 'getTaskOutput',
  summary: "A task's output, as the program wrote it",
  request: {
    params: taskParams,
    query: z.object({
      offset: byteOffset.default(0),
      wait: waitSeconds.describe('Hold this many seconds, or until there is output or the task has ended.'),
    }),
  },
  responses: {
    200: {
      description: 'Text from the byte `offset`.',
      headers: z.object({ [NEXT_OFFSET_HEADER]: z.int(), [TASK_STATUS_HEADER]: TaskStatus }),
      content: { 'text/plain': { schema: z.string() } },
    },
    ...errorResponses,
  },
});

const kill = createRoute({
  method: 'post',
  path: '/v1/runs/{id}/tasks/{taskId}/kill',
  operationId: 'killTask',
  summary: 'Stop a task; the model is told',
  request: { params: taskParams },
  responses: { 202: json(Task, 'It is stopping, or had ended.'), ...errorResponses },
});

async function findTask(data: RunStore, wanted: string): Promise<TaskRecord> {
  const task = (await readTasks(data, await latestBatch(data))).findLast(
    ({ id, name }) => id === wanted || name === wanted,
  );
  if (!task) throw new RequestError('not_found', `The run has no task ${clip(wanted, 64)}.`);
  return task;
}

export function addTaskRoutes(app: OpenAPIHono, runs: RunService): void {
  app.openapi(list, async (c) => {
    const { data } = await runs.open(c.req.param('id'));
    const tasks: Task[] = [];
    for (const task of await readTasks(data, await latestBatch(data))) tasks.push(await viewOfTask(data, task));
    return c.json({ data: tasks, nextCursor: null }, 200);
  });

  app.openapi(output, async (c) => {
    const { id, taskId } = c.req.valid('param');
    const { offset, wait = 0 } = c.req.valid('query');
    const { data } = await runs.open(id);
    const { signal } = c.req.raw;
    for (const deadline = Date.now() + wait * 1000; ; await pause(FOLLOW_MS, signal)) {
      // Status first: a task that reads as ended has all of its output.
      const task = await findTask(data, taskId);
      const { text, nextOffset } = await readLogPage(
        await runs.deps.workspaces.log(data, task.key),
        offset,
        OUTPUT_PAGE_BYTES,
        !isLive(task),
      );
      if (text || !isLive(task) || Date.now() >= deadline || signal.aborted) {
        return c.text(text, 200, { [NEXT_OFFSET_HEADER]: String(nextOffset), [TASK_STATUS_HEADER]: task.status });
      }
    }
  });

  app.openapi(kill, async (c) => {
    const { id, taskId } = c.req.valid('param');
    const { record, data } = await runs.open(id);
    const task = await viewOfTask(data, await findTask(data, taskId));
    if (isLive(task)) await runs.outbox.signal(record, 'killTask', { id: task.id });
    return c.json(task, 202);
  });
}
