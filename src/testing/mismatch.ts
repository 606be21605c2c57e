// Finds the step at which a replay left its history. Temporal's own text often names neither the event nor the step.
import { defaultPayloadConverter } from '@temporalio/common';
import type { coresdk, temporal } from '@temporalio/proto';

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
type Command = coresdk.workflow_commands.IWorkflowCommand;

export interface Mismatch {
  /** The event of the history at which they part. */
  eventId: number;
  /** The last model turn that this history had begun by then. */
  turn?: number;
  /** What the history has there, such as `the activity callModel ("model turn 2")`. */
  recorded: string;
  /** What the code did in its place. */
  replayed: string;
}

type Completion = coresdk.workflow_completion.IWorkflowActivationCompletion;

/** What the code did in each workflow task, by the id of the event that started the task. It may run several times in one. */
export type Completions = Map<number, Completion[]>;

interface Step {
  /** What Temporal compares. */
  identity: string;
  words: string;
}

function summaryOf({ userMetadata }: HistoryEvent | Command): string | undefined {
  return userMetadata?.summary ? defaultPayloadConverter.fromPayload<string>(userMetadata.summary) : undefined;
}

function step(what: string, source: HistoryEvent | Command, id: unknown = ''): Step {
  const summary = summaryOf(source);
  return { identity: `${what} ${id}`, words: summary ? `${what} (${JSON.stringify(summary)})` : what };
}

/** Each kind of step, by its field in an event and in a command. */
const PLAIN_STEPS: [keyof HistoryEvent, keyof Command, string][] = [
  ['startChildWorkflowExecutionInitiatedEventAttributes', 'startChildWorkflowExecution', 'a child workflow'],
  ['signalExternalWorkflowExecutionInitiatedEventAttributes', 'signalExternalWorkflowExecution', 'a signal'],
  ['workflowExecutionCompletedEventAttributes', 'completeWorkflowExecution', 'the end of the workflow'],
  ['workflowExecutionFailedEventAttributes', 'failWorkflowExecution', 'the failure of the workflow'],
  ['workflowExecutionContinuedAsNewEventAttributes', 'continueAsNewWorkflowExecution', 'continue-as-new'],
];

function stepOfEvent(event: HistoryEvent): Step | undefined {
  const { activityTaskScheduledEventAttributes: activity, timerStartedEventAttributes: timer } = event;
  if (activity) return step(`the activity ${activity.activityType?.name}`, event, activity.activityId);
  if (timer) return step('a timer', event, timer.timerId);
  const plain = PLAIN_STEPS.find(([field]) => event[field]);
  return plain && step(plain[2], event);
}

/** What is started and cancelled at once never reaches a history. */
function stepOfCommand(command: Command, _index: number, all: Command[]): Step | [] {
  const { scheduleActivity: activity, startTimer: timer } = command;
  if (activity && !all.some((other) => other.requestCancelActivity?.seq === activity.seq))
    return step(`the activity ${activity.activityType}`, command, activity.activityId);
  if (timer && !all.some((other) => other.cancelTimer?.seq === timer.seq)) return step('a timer', command, timer.seq);
  const plain = PLAIN_STEPS.find(([, field]) => command[field]);
  return plain ? step(plain[2], command) : [];
}

function stepsOfCode(completions: Completion[]): Step[] {
  const failure = completions.find(({ failed }) => failed)?.failed?.failure;
  if (failure) return [{ identity: 'error', words: `an error (${JSON.stringify(failure.message)})` }];
  return completions.flatMap(({ successful }) => successful?.commands ?? []).flatMap(stepOfCommand);
}

function firstDifference(events: HistoryEvent[], completions: Completions): Omit<Mismatch, 'turn'> | undefined {
  const tasks = [...completions];
  for (const [index, [eventId, ofTask]] of tasks.entries()) {
    // Ids count from 1, so this begins just after the task's start.
    const following = events.slice(eventId, tasks[index + 1]?.[0]);
    // The history was exported before this workflow task had ended.
    if (!following[0]?.workflowTaskCompletedEventAttributes) continue;
    const nextTask = following.findIndex((event) => event.workflowTaskStartedEventAttributes);
    const recorded = following.slice(0, nextTask < 0 ? undefined : nextTask).filter(stepOfEvent);
    const replayed = stepsOfCode(ofTask);

    for (let at = 0; at < Math.max(recorded.length, replayed.length); at++) {
      const event = recorded[at];
      const [had, did] = [event && stepOfEvent(event), replayed[at]];
      if (had?.identity === did?.identity) continue;
      return {
        eventId: Number((event ?? recorded.at(-1) ?? following[0]).eventId),
        recorded: had?.words ?? 'no further step',
        replayed: `${did?.words ?? 'no further step'}${had?.words === did?.words ? ' under another id' : ''}`,
      };
    }
  }
  return undefined;
}

/** Nothing where they differ in something else, such as a cancellation or a patch. */
export function findMismatch(events: HistoryEvent[], completions: Completions): Mismatch | undefined {
  const difference = firstDifference(events, completions);
  if (!difference) return undefined;
  const turns = events.slice(0, difference.eventId).map((event) => /^model turn (\d+)$/.exec(summaryOf(event) ?? ''));
  const turn = turns.findLast(Boolean)?.[1];
  return { ...difference, turn: turn ? Number(turn) : undefined };
}

export function describeMismatch({ eventId, turn, recorded, replayed }: Mismatch): string {
  const when = turn ? `in model turn ${turn}` : "before this history's first model turn";
  return `At event ${eventId}, ${when}, the history has ${recorded}, but the code came to ${replayed}.`;
}
