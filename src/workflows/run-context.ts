import {
  type ActivityOptions,
  CancellationScope,
  condition,
  scheduleActivity,
  setCurrentDetails,
} from '@temporalio/workflow';
import type { RunError, RunStatus } from '../contract/responses.js';
import type { Activities, InputOf, OutputOf } from '../domain/activities.js';
import type { JournalEvent, Snapshot } from '../domain/journal.js';
import type { RunConfig } from '../domain/run-config.js';
import { renderDetails } from './details.js';
import { failureOf } from './failures.js';
import { Journal } from './journal.js';
import { countEvent } from './metrics.js';
import { RunnerLink } from './runner-link.js';
import type { RunState, Stint, Stop } from './state.js';
import { dispatchCommand } from './tasks/command.js';
import { TaskTable } from './tasks/table.js';

/** A missed heartbeat is how a crashed worker's activity is found, and so sets the time to recover. */
export const ACTIVITY_DEFAULTS = {
  startToCloseTimeout: '2 hours',
  heartbeatTimeout: '5 seconds',
  cancellationType: 'TRY_CANCEL',
  retry: { initialInterval: '200 ms', maximumInterval: '4 seconds' },
} satisfies ActivityOptions;

/** One run's state, with the few operations that every part of the loop needs. */
export class RunContext {
  readonly journal: Journal;
  readonly tasks: TaskTable;
  readonly runner: RunnerLink = new RunnerLink(this);
  /** How many tasks were live when this execution began. */
  readonly carriedTasks: number;
  #loopCanGoOn: (() => boolean) | undefined;

  constructor(
    readonly config: RunConfig,
    readonly state: RunState,
  ) {
    this.journal = new Journal(state);
    this.tasks = new TaskTable(state, {
      record: (event) => this.record(event),
      dispatch: (task) => dispatchCommand(this, task),
    });
    this.carriedTasks = this.tasks.live.length;
  }

  get snapshot(): Snapshot {
    return this.state.snapshot;
  }

  get stint(): Stint {
    return this.state.stint;
  }

  /** Whether whatever the loop waits for should be given up. */
  get isDisturbed(): boolean {
    return this.stint.stop !== undefined || this.stint.interrupted === true || !this.stint.placement;
  }

  record(event: JournalEvent): void {
    this.journal.record(event);
    countEvent(event);
    if (/^(run|task|approval)\./.test(event.type)) setCurrentDetails(renderDetails(this.config, this.state));
  }

  setStatus(status: RunStatus): void {
    if (this.snapshot.status === status) return;
    this.snapshot.status = status;
    this.record({ type: 'run.status', status });
  }

  /** The first reason to stop stands. */
  stop(status: Stop['status'], error?: RunError, throughMessage = this.snapshot.messagesReceived): void {
    this.stint.stop ??= { status, error, throughMessage };
  }

  /** Calls an activity, which also carries the journal to the store. */
  call<Name extends keyof Activities>(
    name: Name,
    input: InputOf<Name>,
    options: ActivityOptions,
  ): Promise<OutputOf<Name>> {
    return this.journal.carry((journal) => this.callWithoutJournal(name, { ...input, journal }, options));
  }

  /** Calls an activity beside the loop. Many may be under way, so they leave the journal to others. */
  callWithoutJournal<Name extends keyof Activities>(
    name: Name,
    input: InputOf<Name>,
    options: ActivityOptions,
  ): Promise<OutputOf<Name>> {
    return scheduleActivity(name, [{ run: this.config.run, ...input }], { ...ACTIVITY_DEFAULTS, ...options });
  }

  /** Like `call`, but cancels the activity and returns nothing as soon as `giveUp` holds. */
  async callUnless<Name extends keyof Activities>(
    giveUp: () => boolean,
    name: Name,
    input: InputOf<Name>,
    options: ActivityOptions,
  ): Promise<OutputOf<Name> | undefined> {
    if (giveUp()) return undefined;
    const scope = new CancellationScope();
    const result = scope.run(() => this.call(name, input, options));
    let settled = false;
    const settle = (): void => {
      settled = true;
    };
    result.then(settle, settle);
    await this.until(() => settled || giveUp());
    if (settled) return result;
    scope.cancel();
    return undefined;
  }

  /** Lets work go on beside the loop. If it fails for good, so does the run. */
  detach(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.stop('failed', failureOf(error)));
  }

  /** How the loop, and only the loop, sleeps. Returns false if `seconds` passed first. */
  async until(canGoOn: () => boolean, seconds?: number): Promise<boolean> {
    if (canGoOn()) return true;
    this.#loopCanGoOn = canGoOn;
    try {
      if (seconds !== undefined) return await condition(canGoOn, Math.ceil(seconds * 1000));
      await condition(canGoOn);
      return true;
    } finally {
      this.#loopCanGoOn = undefined;
    }
  }

  /** Writes the events that no step is about to carry: those before and during a wait. Never returns. */
  async publishJournal(): Promise<never> {
    for (;;) {
      await condition(() => this.journal.needsCarrier && !this.#loopCanGoOn?.());
      await this.flush();
    }
  }

  async flush(): Promise<void> {
    await this.call('writeJournal', {}, { summary: 'write events' });
  }
}
