// The process in which histories are replayed.
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { getOneMessage, sendMessage } from 'execa';
import { messageOf } from '../support/errors.js';
import { WORKFLOW_BUNDLE_PATH } from '../support/workflow-bundle.js';
import { type Completions, describeMismatch, findMismatch } from './mismatch.js';
import type { ReplayAnswer, ReplayJob, ReplayResult } from './replay.js';

/** Of the history that is being replayed. */
const completions: Completions = new Map();

/** Notes what the workflow's code does, of which a failed replay tells little. */
class ObservedWorker extends Worker {
  protected static override async createWorkflowCreator(
    ...args: Parameters<typeof Worker.createWorkflowCreator>
  ): ReturnType<typeof Worker.createWorkflowCreator> {
    const creator = await Worker.createWorkflowCreator(...args);
    const create = creator.createWorkflow.bind(creator);
    creator.createWorkflow = async (options) => {
      const workflow = await create(options);
      const activate = workflow.activate.bind(workflow);
      workflow.activate = async (activation) => {
        const completion = await activate(activation);
        const eventId = activation.historyLength ?? 0;
        completions.set(eventId, [...(completions.get(eventId) ?? []), completion]);
        return completion;
      };
      return workflow;
    };
    return creator;
  }
}

async function replay({ histories, workflowsPath }: ReplayJob): Promise<ReplayResult[]> {
  const code = workflowsPath ? { workflowsPath } : { workflowBundle: { codePath: WORKFLOW_BUNDLE_PATH } };
  const loaded = histories.map((each) => ({ ...each, history: historyFromJSON(each.history) }));
  const results: ReplayResult[] = [];
  for await (const { error } of ObservedWorker.runReplayHistories(code, loaded)) {
    const { name, history } = loaded[results.length] as (typeof loaded)[number];
    const events = history.events ?? [];
    const mismatch = error && findMismatch(events, completions);
    const where = mismatch
      ? describeMismatch(mismatch)
      : `The code left the history after event ${[...completions.keys()].at(-1) ?? 1}.`;
    const failure = error && { error: `${where}\nTemporal: ${error.message}`, mismatch };
    results.push({ name, events: events.length, error: undefined, ...failure });
    completions.clear();
  }
  return results;
}

/** Only these say why workflow code could not be bundled. */
const loggedErrors: string[] = [];
const job = (await getOneMessage()) as ReplayJob;
Runtime.install({ logger: new DefaultLogger('ERROR', ({ message }) => loggedErrors.push(message)) });
const answer: ReplayAnswer = await replay(job).then(
  (results) => ({ results }),
  (error: unknown) => ({ failure: [messageOf(error), ...loggedErrors].join('\n') }),
);
await sendMessage(answer);
process.exit();
