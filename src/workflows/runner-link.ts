import { type ActivityOptions, CancellationScope, isCancellation } from '@temporalio/workflow';
import type { InputOf, OutputOf, RunnerActivities } from '../domain/activities.js';
import { activityErrorOf } from './failures.js';
import type { RunContext } from './run-context.js';

type Name = keyof RunnerActivities;

/** Calls activities on the run's runner. Each returns nothing if that runner is lost first. */
export class RunnerLink {
  /** Cancelled with the runner: nobody would ever take its activities off its queue. */
  #scope = new CancellationScope();

  constructor(private readonly run: RunContext) {}

  call<Each extends Name>(name: Each, input: InputOf<Each>, summary: string): Promise<OutputOf<Each> | undefined> {
    return this.#unlessLost(({ taskQueue, epoch }) => this.run.call(name, { ...input, epoch }, { summary, taskQueue }));
  }

  /** For the loop, which must still be able to stop while the call is retried, as it is on a full disk. */
  callUnlessStopped<Each extends Name>(
    name: Each,
    input: InputOf<Each>,
    summary: string,
  ): Promise<OutputOf<Each> | undefined> {
    const isStopped = (): boolean => this.run.stint.stop !== undefined;
    return this.#unlessLost(({ taskQueue, epoch }) =>
      this.run.callUnless(isStopped, name, { ...input, epoch }, { summary, taskQueue }),
    );
  }

  callWithoutJournal<Each extends Name>(
    name: Each,
    input: InputOf<Each>,
    summary: string,
    more?: ActivityOptions,
  ): Promise<OutputOf<Each> | undefined> {
    return this.#unlessLost(({ taskQueue, epoch }) =>
      this.run.callWithoutJournal(name, { ...input, epoch }, { ...more, summary, taskQueue }),
    );
  }

  /** What had started has an unknown outcome. What had not was planned for a workspace that is gone. */
  lose(epoch: number | undefined): void {
    const { stint, tasks } = this.run;
    stint.lostEpoch = Math.max(stint.lostEpoch ?? 0, epoch ?? 0);
    if (!stint.placement || stint.placement.epoch !== epoch) return;
    stint.placement = undefined;
    this.#scope.cancel();
    this.#scope = new CancellationScope();
    this.run.record({ type: 'runner.lost' });
    for (const { key, dispatched, startedAt } of tasks.live) {
      const reason = dispatched
        ? 'its runner was lost, so its outcome is unknown; it will not be run again'
        : 'its runner was lost before it started';
      tasks.end(key, { status: dispatched ? 'lost' : 'skipped', reason, startedAt, endedAt: Date.now() });
    }
  }

  async #unlessLost<T>(activity: (where: { taskQueue: string; epoch?: number }) => Promise<T>): Promise<T | undefined> {
    const { placement } = this.run.stint;
    if (!placement) return undefined;
    try {
      return await this.#scope.run(() => activity({ taskQueue: placement.queue, epoch: placement.epoch }));
    } catch (error) {
      if (isCancellation(error)) return undefined;
      if (activityErrorOf(error).type !== 'runner_lost') throw error;
      if (this.run.stint.placement === placement) this.lose(placement.epoch);
      return undefined;
    }
  }
}
