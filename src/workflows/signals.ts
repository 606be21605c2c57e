// The handlers are synchronous, and safe to repeat: every sender retries until Temporal accepts.
import { CancellationScope, defineSignal, log, setHandler } from '@temporalio/workflow';
import { isLive } from '../contract/status.js';
import type { MessageOptions, Signals, UserMessage } from '../domain/signals.js';
import { takeAsks } from './asks.js';
import type { RunContext } from './run-context.js';
import { HAS_SHAPE } from './signal-shapes.js';
import { killTask } from './tasks/dispatch.js';

/** Far more than the API lets a run leave unread. */
const MAX_ANNOUNCED_MESSAGES = 1000;

export function handleSignals(run: RunContext): void {
  const { snapshot, tasks } = run;

  function on<Name extends keyof Signals>(name: Name, handler: (payload: Signals[Name]) => void): void {
    setHandler(defineSignal<[Signals[Name] & { incarnation?: string }]>(name), (payload) => {
      if (!HAS_SHAPE[name](payload))
        return log.warn(`a ${name} signal was dropped: its payload is not valid`, { runId: run.config.run.id });
      const { incarnation = run.config.run.incarnation } = payload;
      if (incarnation !== run.config.run.incarnation) return;
      // Handlers run in the root scope, where a cancel from Temporal UI would cut off whatever they start.
      void CancellationScope.nonCancellable(async () => handler(payload));
    });
  }

  on('taskAdmission', ({ key, started }) => tasks.admission(key, started));
  on('taskMatched', ({ key, output }) => tasks.matched(key, output));
  on('taskEnded', (signal) => tasks.end(signal.key, signal));
  on('agentAsks', ({ key, version, ...news }) => {
    const task = tasks.byKey(key);
    if (!task || !isLive(task) || version <= (task.newsVersion ?? 0)) return;
    task.newsVersion = version;
    takeAsks(run, key, news);
  });
  on('runnerLost', ({ epoch }) => run.runner.lose(epoch));
  on('userMessage', (message) => receiveMessages(run, message));

  on('cancel', ({ throughMessage, unreceived }) => {
    if (unreceived) receiveMessages(run, unreceived);
    run.cancel(throughMessage);
  });

  on('approval', ({ id, approve, reason }) => {
    if (snapshot.approval?.id === id) run.period.decide({ approve, reason });
  });

  on('killTask', ({ id }) => {
    const task = tasks.find(id);
    if (task) killTask(run, task, 'the user killed it');
  });
}

export function receiveMessages(run: RunContext, last: UserMessage): void {
  const first = run.snapshot.messagesReceived + 1;
  if (last.seq - first >= (last.earlier ? MAX_ANNOUNCED_MESSAGES : 1)) return;
  if (last.seq >= Math.max(first, 2)) run.state.shown = { ...run.state.shown, message: last.preview };
  const given = [...(last.earlier ?? []), last];
  for (let seq = first; seq <= last.seq; seq++) receiveMessage(run, given.find((each) => each.seq === seq) ?? { seq });
}

function receiveMessage(run: RunContext, { seq, interrupt, limits }: MessageOptions): void {
  const { snapshot, state } = run;
  snapshot.messagesReceived = seq;
  snapshot.limits = { ...snapshot.limits, ...limits };
  state.inbox.messages.push(seq);
  state.allowance = { turnsUsed: 0, since: Date.now() };
  if (interrupt) run.period.interrupt();
  run.record({ type: 'user.message', seq });
  run.tasks.schedule();
}
