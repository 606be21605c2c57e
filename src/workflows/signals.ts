// The handlers are synchronous, and safe to repeat: every sender retries until Temporal accepts.
import { CancellationScope, defineSignal, setHandler } from '@temporalio/workflow';
import type { Signals } from '../domain/signals.js';
import type { RunContext } from './run-context.js';
import { killTask } from './tasks/dispatch.js';

function on<Name extends keyof Signals>(name: Name, handler: (payload: Signals[Name]) => void): void {
  // Handlers run in the root scope, where a cancel from Temporal UI would cut off whatever they start.
  setHandler(defineSignal<[Signals[Name]]>(name), (payload) => {
    void CancellationScope.nonCancellable(async () => handler(payload));
  });
}

export function handleSignals(run: RunContext): void {
  const { snapshot, tasks } = run;
  const isOurs = (signal: { incarnation: string }): boolean => signal.incarnation === run.config.run.incarnation;

  on('taskAdmission', (signal) => isOurs(signal) && tasks.admission(signal.key, signal.started));
  on('taskMatched', (signal) => isOurs(signal) && tasks.matched(signal.key, signal.output));
  on('taskEnded', (signal) => isOurs(signal) && tasks.end(signal.key, signal));
  on('runnerLost', (signal) => isOurs(signal) && run.runner.lose(signal.epoch));

  on('userMessage', ({ seq, interrupt, limits }) => {
    if (seq !== snapshot.messagesReceived + 1) return;
    snapshot.messagesReceived = seq;
    snapshot.limits = { ...snapshot.limits, ...limits };
    run.state.inbox.messages.push(seq);
    run.state.allowance = { turnsUsed: 0, since: Date.now() };
    if (interrupt) run.period.interrupt();
    run.record({ type: 'user.message', seq });
    tasks.schedule();
  });

  on('cancel', ({ throughMessage }) => {
    if (throughMessage > snapshot.messagesSettled) run.period.cancel(throughMessage);
  });

  on('approval', ({ id, ...decision }) => {
    if (snapshot.approval?.id === id) run.period.decide(decision);
  });

  on('killTask', ({ id }) => {
    const task = tasks.find(id);
    if (task) killTask(run, task, 'the user killed it');
  });
}
