// What a sub-agent's parent hears of it.
import type { Verification } from '../contract/responses.js';
import type { ParentLink } from '../domain/agents.js';
import type { Batch } from '../domain/journal.js';
import type { Signals, TaskSignal } from '../domain/signals.js';
import type { Ending } from '../domain/tasks.js';
import { storeOutput } from '../runner/commands/stored-output.js';
import { changesBetween, listChanges } from '../runner/workspace/saved-changes.js';
import { agentsBelow, withUsageOf } from '../store/agents.js';
import { Catalog, type RunRecord } from '../store/catalog.js';
import { isSettled, latestBatch } from '../store/journal.js';
import type { RunStore } from '../store/run-store.js';
import { latestSave, readManifest } from '../store/saved-workspace.js';
import { MissingEntryError, type Store } from '../store/store.js';
import { clip, clipMiddle } from '../support/text.js';
import type { Signalling } from './dependencies.js';
import { Executions } from './executions.js';
import { resultText } from './views.js';

const MAX_ANSWER_CHARACTERS = 16_000;

async function changedFiles(data: RunStore): Promise<string> {
  const [start, save] = await Promise.all([data.find('checkpoints/0'), latestSave(data)]);
  if (!start?.save || !save) return 'It changed no files.';
  const changes = await changesBetween(await readManifest(data, start.save), await readManifest(data, save));
  return changes.length > 0
    ? `Its changes, which merge_agent brings into your workspace:\n${listChanges(changes)}`
    : 'It changed no files.';
}

function verifyLine({ status, exitCode }: Verification): string {
  if (status === 'passed') return 'Its verify command passed.';
  return status === 'failed'
    ? `Its verify command failed${exitCode === null ? '' : `, with exit code ${exitCode}`}.`
    : 'Its verify command has not passed.';
}

async function endingOf(
  data: RunStore,
  { config }: RunRecord,
  parent: RunStore,
  { at, snapshot }: Batch,
): Promise<Ending> {
  const { status, error, verification, lastText } = snapshot;
  const answer = await resultText(data, lastText);
  const text = [
    answer ? clipMiddle(answer, MAX_ANSWER_CHARACTERS) : '(It gave no answer.)',
    verification && verifyLine(verification),
    await changedFiles(data),
  ];
  return {
    status: status === 'completed' || status === 'failed' ? status : 'killed',
    reason: error && `${error.code}: ${clip(error.message, 500)}`,
    endedAt: at,
    usage: await withUsageOf(data.store, await agentsBelow(data.store, config), snapshot.usage),
    ...(await storeOutput(parent, text.filter(Boolean).join('\n\n'))),
  };
}

/** The ending of the sub-agent's task, where it has ended or is gone. The first stands. */
export async function endingOfAgent(store: Store, record: RunRecord): Promise<Ending | undefined> {
  const { run, parent: link } = record.config;
  const catalog = new Catalog(store);
  if (!link || !(await catalog.has(link.run))) return undefined;
  const [data, parent] = [catalog.dataOf(run), catalog.dataOf(link.run)];
  const standing = await parent.find(`call-endings/${link.key}`);
  if (standing) return standing;
  const exists = await catalog.has(run);
  const batch = exists ? await latestBatch(data) : undefined;
  if (exists && !(await isSettled(data, batch))) return undefined;
  const damaged = (error: unknown): Ending => {
    if (!(error instanceof MissingEntryError)) throw error;
    return { status: 'failed', reason: 'a part of what was stored of it is missing', endedAt: Date.now() };
  };
  const ending = batch
    ? await endingOf(data, record, parent, batch).catch(damaged)
    : ({ status: 'killed', reason: 'the user deleted it', endedAt: Date.now() } as const);
  await parent.create(`call-endings/${link.key}`, { ...ending, startedAt: record.createdAt });
  return parent.read(`call-endings/${link.key}`);
}

export async function signalParent<Name extends 'taskEnded' | 'agentAsks'>(
  deps: Signalling,
  link: ParentLink,
  name: Name,
  news: Omit<Signals[Name], keyof TaskSignal>,
): Promise<void> {
  const parent = await new Catalog(deps.store).findExactly(link.run);
  const payload = { ...news, key: link.key, task: link.taskId, incarnation: link.run.incarnation } as Signals[Name];
  if (parent) await new Executions(deps, parent).signal(name, payload);
}

/** Safe to repeat, and does nothing for a run that is live or is no sub-agent. */
export async function reportToParent(deps: Signalling, record: RunRecord): Promise<void> {
  const ending = await endingOfAgent(deps.store, record);
  if (ending && record.config.parent) await signalParent(deps, record.config.parent, 'taskEnded', ending);
}
