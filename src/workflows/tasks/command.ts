// Carries out the task table's decisions on the runner.
import { condition } from '@temporalio/workflow';
import { isLive } from '../../contract/status.js';
import type { CommandInput } from '../../domain/activities.js';
import { activityErrorOf } from '../failures.js';
import type { RunContext } from '../run-context.js';
import { labelOf, type TaskRow } from './row.js';

function inputOf(task: TaskRow): CommandInput {
  return { key: task.key, source: task.source, label: labelOf(task), timeoutSeconds: task.timeoutSeconds };
}

export function dispatchCommand(run: RunContext, task: TaskRow): void {
  run.period.startProcess();
  run.detach(task.awaited && task.source !== 'verify' ? runInForeground(run, task) : runInBackground(run, task));
}

/** A quick command costs one activity. One that outlasts the wait carries on, and reports by signal. */
async function runInForeground(run: RunContext, task: TaskRow): Promise<void> {
  const input = { ...inputOf(task), waitSeconds: run.config.tuning.foregroundSeconds };
  const ending = await run.runner.call('runCommand', input, labelOf(task));
  if (ending) return run.tasks.end(task.key, ending);
  if (!isLive(task)) return;
  run.tasks.giveId(task);
  task.outlasted = true;
  await runInBackground(run, task);
}

/** Starting is idempotent: where the command's folder is claimed already, this only re-attaches. */
async function runInBackground(run: RunContext, task: TaskRow): Promise<void> {
  if (task.service && task.watch === 'waiting') run.detach(awaitReadiness(run, task));
  await run.runner.callWithoutJournal('startCommand', inputOf(task), `start ${task.id}`);
  if (!isLive(task)) return;
  // For the timeline alone: the ending arrives as a signal, which also survives continue-as-new.
  const options = {
    activityId: `command-${task.key}`,
    heartbeatTimeout: undefined,
    startToCloseTimeout: '3650 days',
  } as const;
  await run.runner
    .callWithoutJournal('backgroundCommand', { key: task.key }, labelOf(task), options)
    .catch(activityErrorOf);
}

async function awaitReadiness(run: RunContext, task: TaskRow): Promise<void> {
  const { readySeconds } = run.config.tuning;
  while (isLive(task) && task.watch === 'waiting') {
    await condition(() => task.status !== 'queued');
    const left = (task.startedAt ?? 0) + readySeconds * 1000 - Date.now();
    const changed = await condition(() => task.status !== 'running' || task.watch !== 'waiting', Math.max(1, left));
    if (!changed) run.tasks.notReady(task, readySeconds);
  }
}

export function killTask(run: RunContext, task: TaskRow, reason?: string): void {
  if (!isLive(task) || task.killRequested) return;
  task.killRequested = true;
  task.reason = reason;
  if (task.dispatched) run.detach(killOnRunner(run, task));
  else run.tasks.end(task.key, { status: 'killed', endedAt: Date.now() });
}

async function killOnRunner(run: RunContext, task: TaskRow): Promise<void> {
  const ending = await run.runner.callWithoutJournal('killCommand', { key: task.key }, `kill ${task.id}`);
  if (ending) run.tasks.end(task.key, ending);
}

/** Commands outlive an execution, its activities do not: a new execution takes each one up again. */
export function reattachCommands(run: RunContext): void {
  for (const task of run.tasks.live.filter(({ dispatched }) => dispatched)) {
    run.detach(task.killRequested ? killOnRunner(run, task) : runInBackground(run, task));
  }
}

/** Ends every task, and every process that one left behind. */
export async function stopAllCommands(run: RunContext): Promise<void> {
  const { live } = run.tasks;
  // A setup that is cut short must run again if the run is continued.
  if (live.some(({ source }) => source === 'setup')) run.snapshot.setupStarted = undefined;
  for (const task of live) task.reason ??= 'the run ended';
  for (const task of live.filter(({ dispatched }) => !dispatched).reverse()) killTask(run, task, task.reason);
  if (!run.period.mayHaveProcesses) return;
  const keys = run.tasks.live.map(({ key }) => key);
  const endings = await run.runner.call('stopCommands', { keys }, 'stop all processes');
  for (const [key, ending] of Object.entries(endings ?? {})) run.tasks.end(key, ending);
}
