import type { ModelReply } from '../domain/activities.js';
import type { Ref } from '../domain/ids.js';
import { addUsage } from '../domain/usage.js';
import { type ActivityError, activityErrorOf, failureOf } from './failures.js';
import { markDelivered, peek } from './inbox.js';
import { exhaustedLimit } from './limits.js';
import { countTokens } from './metrics.js';
import type { RunContext } from './run-context.js';
import { undeliveredEndings } from './tasks/edits.js';
import { findEditsUnder, staleAmong } from './tasks/find-edits.js';
import { taskLine } from './tasks/row.js';

const MAX_UNUSABLE_REPLIES = 3;
const MAX_BACKOFF_SECONDS = 30;

const CUT_OFF = 'Your reply was cut off at the output limit. Go on from where it stopped, in smaller pieces.';
const UNUSABLE_REPLY_NOTES: Record<string, string> = {
  max_tokens: CUT_OFF,
  model_context_window_exceeded: CUT_OFF,
  schema_enforcement_failed: 'Your reply did not match the tool schemas, so none of it was run. Try again.',
};

/** Drains the inbox into one model call. Returns nothing where no reply came; the inbox is then untouched. */
export async function takeModelTurn(run: RunContext): Promise<ModelReply | undefined> {
  const stale = staleAmong(run, undeliveredEndings(run.state));
  if (stale.length > 0) return findEditsUnder(run, stale);
  const limit = exhaustedLimit(run);
  if (limit) {
    run.stop('failed', limit);
    return undefined;
  }
  run.setStatus('running');
  run.period.startTurn();
  const throughMessage = run.snapshot.messagesReceived;
  try {
    const { contextFull, head } = run.snapshot;
    if (!contextFull || !head) return await askModel(run);
    await compact(run, head);
  } catch (error) {
    const cause = activityErrorOf(error);
    if (cause.type === 'model_unavailable') await waitOutOutage(run, cause);
    else if (cause.type === 'prompt_too_long' && run.snapshot.head && !run.period.turns.isFreshlyCompacted)
      run.snapshot.contextFull = true;
    else run.stop('failed', failureOf(error), throughMessage);
  }
  return undefined;
}

async function askModel(run: RunContext): Promise<ModelReply | undefined> {
  const { snapshot, period, state } = run;
  if (!period.turns.isInOutage || snapshot.turn === 0) snapshot.turn++;
  const { turn } = snapshot;
  run.record({ type: 'model.started', turn });
  const input = peek(state.inbox);
  const options = { summary: `model turn ${turn}` };
  const reply = await run.activities.callUnless(
    () => run.isDisturbed,
    'callModel',
    { turn, head: snapshot.head, input },
    options,
  );
  if (!reply) {
    period.turns.abandonTurn();
    run.record({ type: 'model.interrupted', turn });
    return undefined;
  }
  markDelivered(state.inbox, input);
  countTokens(reply.usage);
  snapshot.head = reply.head;
  snapshot.messagesInTranscript = input.messages?.at(-1) ?? snapshot.messagesInTranscript;
  snapshot.usage = addUsage(snapshot.usage, reply.usage);
  snapshot.contextFull = reply.contextFull;
  if (reply.preview) snapshot.lastText = reply.head;
  state.allowance.turnsUsed++;
  run.record({ type: 'model.reply', turn, reply: reply.head });
  heedStopReason(run, reply);
  return reply;
}

function heedStopReason(run: RunContext, { stopReason }: ModelReply): void {
  const note = UNUSABLE_REPLY_NOTES[stopReason];
  const unusableReplies = run.period.turns.acceptReply({ isPaused: stopReason === 'pause_turn', isUnusable: !!note });
  const fail = (code: 'model_refusal' | 'model_output_invalid', message: string): void =>
    run.stop('failed', { code, message }, run.snapshot.messagesInTranscript);

  if (stopReason === 'refusal') fail('model_refusal', 'The model refused to go on.');
  else if (unusableReplies >= MAX_UNUSABLE_REPLIES) {
    fail(
      'model_output_invalid',
      `${MAX_UNUSABLE_REPLIES} replies in a row were unusable; the last stopped with ${stopReason}.`,
    );
  } else if (note) run.state.inbox.notes.push(note);
}

/** Notifications and messages stay in the inbox, so the model reads them itself and not in a summary. */
async function compact(run: RunContext, head: Ref): Promise<void> {
  const { snapshot, period, state } = run;
  const results = [...state.inbox.results];
  const input = { head, results, liveTasks: run.tasks.live.map(taskLine).join('\n') };
  const summary = await run.activities.callUnless(() => run.isDisturbed, 'compactContext', input, {
    summary: 'compact context',
  });
  if (!summary) return;
  markDelivered(state.inbox, { results });
  countTokens(summary.usage);
  Object.assign(snapshot, {
    head: summary.head,
    usage: addUsage(snapshot.usage, summary.usage),
    contextFull: undefined,
  });
  period.turns.acceptSummary();
  run.record({ type: 'context.compacted' });
}

/** The wait is a workflow timer, not an activity retry, so that each attempt is a durable event. */
async function waitOutOutage(run: RunContext, { message, retryAfterSeconds }: ActivityError): Promise<void> {
  const outage = run.period.turns.failAttempt();
  const { outageSeconds } = run.config.tuning;
  const secondsLeft = outageSeconds - (Date.now() - outage.since) / 1000;
  if (secondsLeft <= 0) {
    return run.stop('failed', {
      code: 'model_unavailable',
      message: `The model was unavailable for ${outageSeconds} s: ${message}`,
    });
  }
  const backoff = Math.min(MAX_BACKOFF_SECONDS, 0.5 * 2 ** (outage.attempts - 1)) * (0.75 + Math.random() / 4);
  const delaySeconds = Math.ceil(Math.min(secondsLeft, Math.max(backoff, retryAfterSeconds ?? 0)) * 10) / 10;
  run.record({ type: 'model.retry', turn: run.snapshot.turn, attempt: outage.attempts, reason: message, delaySeconds });
  await run.until(() => run.isDisturbed, delaySeconds);
}
