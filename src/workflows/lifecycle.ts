// How a run opens, starts a stint of work, and ends it.
import { ApplicationFailure, scheduleActivity, setCurrentDetails } from '@temporalio/workflow';
import { DEFAULT_TIMEOUT_SECONDS } from '../contract/constants.js';
import type { RunStatus } from '../contract/responses.js';
import { hasEnded } from '../contract/status.js';
import type { StoredRun } from './activity-types.js';
import { reattachCommands, stopAllCommands } from './commands.js';
import { renderDetails } from './details.js';
import { failureOf, refusalOf } from './failures.js';
import { markDelivered, peek } from './inbox.js';
import { enforceDeadline } from './limits.js';
import type { RunConfig } from './protocol.js';
import { ACTIVITY_DEFAULTS, Run } from './run.js';
import { listen } from './signals.js';
import { type RunState, stateFrom } from './state.js';
import { newTask } from './task.js';
import { RECENT_TASKS } from './task-table.js';
import { announce } from './webhook.js';

export interface RunOutcome {
  status: RunStatus;
  turns: number;
  tasks: number;
}

export async function openRun(
  config: RunConfig,
  carried: RunState | undefined,
  cancelRequested: Promise<never>,
): Promise<Run> {
  const run = new Run(config, carried ?? (await loadState(config)));
  setCurrentDetails(renderDetails(run.state));
  if (carried) reattachCommands(run);
  listen(run);
  cancelRequested.catch(() => run.stop('cancelled'));
  run.detach(run.publishJournal());
  run.detach(enforceDeadline(run));
  return run;
}

async function loadState(config: RunConfig): Promise<RunState> {
  const input = { run: config.run, recentTasks: RECENT_TASKS };
  const stored = await scheduleActivity<StoredRun>('loadRun', [input], { ...ACTIVITY_DEFAULTS, summary: 'load run' });
  const state = stateFrom(config, stored);
  // Stored as live: its execution was terminated, perhaps with a command still running.
  if (stored.last && !hasEnded(state.snapshot)) state.stint = { usedShell: true, modelHasFloor: true };
  return state;
}

export function hasWork({ snapshot }: Run): boolean {
  return !hasEnded(snapshot) || snapshot.messagesReceived > snapshot.messagesSettled;
}

export async function begin(run: Run): Promise<void> {
  const { config, snapshot, stint } = run;
  if (stint.runnerQueue) return;
  Object.assign(snapshot, { status: 'running', error: undefined, untold: undefined });
  if (config.verify) snapshot.verification = { status: 'pending', exitCode: null, attempts: 0 };
  run.record({ type: 'run.status', status: 'running' });

  const options = { summary: 'prepare workspace', taskQueue: config.placementQueue };
  const prepared = await run.callUnless(() => !!stint.stop && !stint.usedShell, 'prepareWorkspace', {}, options);
  if (!prepared) return;
  stint.runnerQueue = prepared.runnerQueue;
  reattachCommands(run);
  if (prepared.note) run.state.inbox.notes.push(prepared.note);
  if (config.setup && (prepared.note || !snapshot.setupStarted) && !stint.stop) startSetup(run, config.setup.preview);
}

function startSetup(run: Run, preview: string): void {
  const task = newTask(`setup-${run.snapshot.taskCount + 1}`, 'setup', {
    name: 'setup',
    preview,
    timeoutSeconds: DEFAULT_TIMEOUT_SECONDS,
  });
  run.tasks.add(task, [], { withId: true });
  run.tasks.schedule();
  run.snapshot.setupStarted = true;
  run.state.inbox.notes.push(
    `The setup command is running as ${task.id} (setup): ${preview}\nYour commands wait for it; the file tools do not.`,
  );
}

export async function finish(run: Run): Promise<void> {
  const { snapshot, state } = run;
  await stopAllCommands(run).catch((error: unknown) => run.stop('failed', failureOf(error)));
  // If the store has lost an entry, the inbox keeps everything for the next stint.
  await closeTranscript(run).catch(refusalOf);

  const { status, error, throughMessage } = run.stint.stop ?? { status: 'completed', throughMessage: 0 };
  state.stint = {};
  if (snapshot.verification?.status === 'running') snapshot.verification.status = 'pending';
  Object.assign(snapshot, {
    status,
    error,
    untold: { ...peek(state.inbox), messages: undefined },
    messagesSettled: throughMessage,
  });
  run.record({ type: 'run.ended', status, lastText: snapshot.lastText, error, usage: snapshot.usage });
  const batch = run.journal.seal();
  await run.flush();
  await announce(run, batch);
}

/** What was said and done but never sent to the model still belongs in the transcript. */
async function closeTranscript(run: Run): Promise<void> {
  const { inbox } = run.state;
  const messages = inbox.messages.filter((seq) => seq <= (run.stint.stop?.throughMessage ?? 0));
  if (inbox.results.length + messages.length === 0) return;
  const input = { results: [...inbox.results], messages };
  run.snapshot.head = await run.call(
    'closeTranscript',
    { head: run.snapshot.head, input },
    { summary: 'close transcript' },
  );
  run.snapshot.messagesInTranscript = messages.at(-1) ?? run.snapshot.messagesInTranscript;
  markDelivered(inbox, input);
}

/** A failed run is a failed workflow, so that it stands out in Temporal UI. */
export function reportOutcome({ snapshot }: Run): RunOutcome {
  if (snapshot.error) throw ApplicationFailure.nonRetryable(snapshot.error.message, snapshot.error.code);
  return { status: snapshot.status, turns: snapshot.turn, tasks: snapshot.taskCount };
}
