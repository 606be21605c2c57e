import { readFile } from 'node:fs/promises';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { Worker } from '@temporalio/worker';
import { z } from 'zod';
import { messageOf, UsageError } from '../support/errors.js';
import { WORKFLOW_BUNDLE_PATH } from '../support/workflow-bundle.js';

export interface ReplayOptions {
  /** Workflow code to bundle and replay against. Default: this package's. */
  workflowsPath?: string;
}

export interface ReplayResult {
  name: string;
  events: number;
  /** Why the history does not replay. */
  error?: string;
}

const OneHistory = z.object({
  events: z.tuple(
    [z.looseObject({ workflowExecutionStartedEventAttributes: z.looseObject({ workflowId: z.string().optional() }) })],
    z.unknown(),
  ),
});

/** Replays histories in Temporal's JSON form, with no server, model or shell. */
export async function replayHistories(
  named: { name: string; history: unknown }[],
  { workflowsPath }: ReplayOptions = {},
): Promise<ReplayResult[]> {
  const code = workflowsPath ? { workflowsPath } : { workflowBundle: { codePath: WORKFLOW_BUNDLE_PATH } };
  const loaded = named.map(({ name, history }) => {
    try {
      const { events } = OneHistory.parse(history);
      const workflowId = events[0].workflowExecutionStartedEventAttributes.workflowId ?? name;
      return { name, events: events.length, workflowId, history: historyFromJSON(history) };
    } catch (error) {
      const cause =
        error instanceof z.ZodError
          ? 'it must have "events" that begin with the start of a workflow'
          : messageOf(error);
      throw new UsageError(`${name} is not a Temporal history: ${cause}`);
    }
  });
  const results: ReplayResult[] = [];
  for await (const { error } of Worker.runReplayHistories(code, loaded)) {
    const { name, events } = loaded[results.length] ?? { name: '', events: 0 };
    results.push({ name, events, error: error?.message });
  }
  return results;
}

/**
 * Each file holds one history, as Temporal UI downloads it, or a list, as `meanwhile export` may print.
 *
 * @example
 * const results = await replayFiles(['test/histories/deploy.json']);
 * expect(results.filter((result) => result.error)).toEqual([]);
 */
export async function replayFiles(paths: string[], options?: ReplayOptions): Promise<ReplayResult[]> {
  const files = paths.map(async (path) => {
    const content = await readJson(path);
    if (!Array.isArray(content)) return [{ name: path, history: content }];
    if (content.length === 0) throw new UsageError(`${path} holds no history.`);
    return content.map((history: unknown, index) => ({ name: `${path} #${index + 1}`, history }));
  });
  return replayHistories((await Promise.all(files)).flat(), options);
}

async function readJson(path: string): Promise<unknown> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (error) {
    throw new UsageError(`${path} cannot be read as UTF-8 JSON: ${messageOf(error)}`);
  }
}
