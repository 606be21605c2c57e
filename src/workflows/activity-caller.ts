import { type ActivityOptions, CancellationScope, scheduleActivity, workflowInfo } from '@temporalio/workflow';
import type { Activities, InputOf, OutputOf } from '../domain/activities.js';
import { type RunConfig, SHORTEST_HEARTBEAT_TIMEOUT_SECONDS } from '../domain/run-config.js';
import { isStaleExecution } from './failures.js';
import type { Journal } from './journal.js';

export const ACTIVITY_DEFAULTS = {
  startToCloseTimeout: '2 hours',
  heartbeatTimeout: SHORTEST_HEARTBEAT_TIMEOUT_SECONDS * 1000,
  cancellationType: 'TRY_CANCEL',
  retry: { initialInterval: '200 ms', maximumInterval: '4 seconds' },
} satisfies ActivityOptions;

export function activityOptions({ tuning }: RunConfig): ActivityOptions {
  const { heartbeatTimeoutSeconds = SHORTEST_HEARTBEAT_TIMEOUT_SECONDS } = tuning;
  return { ...ACTIVITY_DEFAULTS, heartbeatTimeout: Math.ceil(heartbeatTimeoutSeconds * 1000) };
}

/** Calls the run's activities, by name and with their types. */
export class ActivityCaller {
  #isStale = false;
  #tellStale = (): void => {};
  /** Resolves when an activity finds that the store has gone on without this execution, as it has after a reset. */
  readonly whenStale = new Promise<'stale'>((resolve) => {
    this.#tellStale = () => resolve('stale');
  });

  constructor(
    private readonly config: RunConfig,
    private readonly journal: Journal,
    /** How the loop sleeps. */
    private readonly until: (canGoOn: () => boolean) => Promise<unknown>,
  ) {}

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
    // Whatever a stale execution did would be done to a run that it does not know.
    if (this.#isStale) return new Promise(() => {});
    const envelope = { run: this.config.run, execution: workflowInfo().originalExecutionRunId, ...input };
    const result = scheduleActivity<OutputOf<Name>>(name, [envelope], { ...activityOptions(this.config), ...options });
    result.catch((error: unknown) => {
      this.#isStale ||= isStaleExecution(error);
      if (this.#isStale) this.#tellStale();
    });
    return result;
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
}
