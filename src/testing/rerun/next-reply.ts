// Chooses a rerun's next reply: the recorded one, once all that came before it has happened again.
import { isLive } from '../../contract/status.js';
import type { UserTurn } from '../model-request.js';
import { type ReplyBlock, type StreamedReply, say, toolCall } from '../replies.js';
import { type Call, type Knowledge, type KnownTask, keyOfTask } from './knowledge.js';
import { callsOf, type Recording, type Step } from './recording.js';

export interface Progress {
  known: Knowledge;
  /** The index of the next recorded step. */
  next: number;
  /** Those of the reply last given. */
  calls: Call[];
}

interface Awaited {
  now: KnownTask;
  recorded: KnownTask;
}

const endsTurn = (step: Step): boolean => step.calls.length === 0;

/** And by no recorded call, or it would have ended by now: a person killed it, or the end of the run. */
const wasKilled = ({ recorded }: Awaited): boolean => recorded.status === 'killed';

/** Those to kill come first, since the others may be queued behind them. */
function awaitedTasks({ needs }: Step, known: Knowledge): Awaited[] {
  const awaited = Object.entries(needs.tasks).flatMap(([key, recorded]) => {
    const now = known.tasks[key];
    // A command that was refused this time will never end.
    return now && isLive(now) && !(isLive(recorded) && now.hasNotified) ? { now, recorded } : [];
  });
  return awaited.sort((a, b) => Number(wasKilled(b)) - Number(wasKilled(a)));
}

/** A message or a verdict of `verify` is not a task to wait for: it comes when the turn has ended. */
function awaitedInput({ needs }: Step, known: Knowledge): string | undefined {
  if (known.messages < needs.messages) return `the user's message ${known.messages + 1}`;
  return known.failedVerifications < needs.failedVerifications ? 'a failure of the verify command' : undefined;
}

const isDue = (step: Step, known: Knowledge): boolean =>
  !awaitedInput(step, known) && awaitedTasks(step, known).length === 0;

const isExitOfService = ({ now, recorded }: Awaited): boolean => !!now.isService && !isLive(recorded);

/** Whether a run that ends its turn is sure to be woken by one of these. */
function willWake(pending: Awaited[]): boolean {
  return !pending.some(wasKilled) && pending.some((each) => !each.now.hasDependants && !isExitOfService(each));
}

function waitFor(awaited: Awaited): ReplyBlock {
  const { id } = awaited.now;
  return wasKilled(awaited)
    ? toolCall('kill_background', { task_id: id })
    : toolCall('wait_background', { task_ids: [id] });
}

/** A recorded id may be another task's this time. */
function withTodaysIds(block: ReplyBlock, recorded: Knowledge, known: Knowledge): ReplyBlock {
  if (block.type !== 'tool_use' || typeof block.input !== 'object') return block;
  const taskOf = (id: unknown): KnownTask | undefined => known.tasks[keyOfTask(recorded, id) ?? ''];
  const renamed = (id: unknown): unknown => (keyOfTask(recorded, id) ? (taskOf(id)?.id ?? `recorded ${id}`) : id);
  const passedInForeground = (id: unknown): boolean => taskOf(id)?.status === 'completed' && !taskOf(id)?.id;
  const input: Record<string, unknown> = { ...block.input };
  if (input.task_id) input.task_id = renamed(input.task_id);
  if (Array.isArray(input.task_ids)) input.task_ids = input.task_ids.map(renamed);
  if (Array.isArray(input.after)) input.after = input.after.filter((id) => !passedInForeground(id)).map(renamed);
  return { ...block, input };
}

function afterTheLast({ steps }: Recording, known: Knowledge, turn: UserTurn): ReplyBlock[] {
  const last = steps.at(-1) as Step;
  let cause: string | undefined;
  if (!endsTurn(last)) cause = 'the last of them made calls, so the recorded run had not finished';
  else if (known.messages > last.needs.messages) cause = `the user's message ${known.messages} has no recorded answer`;
  else if (known.failedVerifications > last.needs.failedVerifications)
    cause = `the verify command failed this time: ${turn.notifications.findLast(({ name }) => name === 'verify')?.summary}`;
  if (cause) throw new Error(`The rerun needs more than the ${steps.length} recorded replies: ${cause}`);
  // Woken by news that the recorded run did not stay for, such as a service's exit.
  return last.content;
}

/** Moves `progress` on past the reply. `turn` is what the request ends with, and has been heard. */
export function nextReply(recording: Recording, progress: Progress, turn: UserTurn): StreamedReply {
  const { steps } = recording;
  const { known } = progress;
  const unrecorded = (...content: ReplyBlock[]): StreamedReply => {
    progress.calls = callsOf(content, 'unrecorded');
    return { content };
  };

  for (; ; progress.next++) {
    const [previous, step, following] = [-1, 0, 1].map((offset) => steps[progress.next + offset]);
    if (!step) return unrecorded(...afterTheLast(recording, known, turn));

    const input = awaitedInput(step, known);
    if (input && previous && endsTurn(previous)) return unrecorded(...previous.content);
    if (input) return unrecorded(say(`Recorded reply ${progress.next + 1} waits for ${input}.`));

    const [awaited] = awaitedTasks(step, known);
    if (awaited) {
      const waitedInVain =
        progress.calls[0]?.key.startsWith('unrecorded') && turn.results[0]?.text.startsWith('No news');
      if (waitedInVain && isExitOfService(awaited) && awaited.now.status === 'running') {
        throw new Error(
          `Recorded reply ${progress.next + 1} came after the exit of the service ${awaited.now.id}, which keeps running this time.`,
        );
      }
      return unrecorded(waitFor(awaited));
    }

    // What the recorded run went to sleep for has come already, and nothing would wake this one.
    if (endsTurn(step) && following && isDue(following, known)) continue;

    progress.next++;
    if (endsTurn(step) && following && !awaitedInput(following, known)) {
      const pending = awaitedTasks(following, known);
      if (!willWake(pending)) return unrecorded(...step.content, waitFor(pending[0] as Awaited));
    }
    progress.calls = step.calls;
    const content = step.content.map((block) => withTodaysIds(block, recording.known, known));
    return { content, stopReason: step.stopReason };
  }
}
