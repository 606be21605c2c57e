import { ActivityNotFoundError, type Client, WorkflowNotFoundError } from '@temporalio/client';
import type { Signals, TaskSignal } from '../../domain/signals.js';
import type { Ending } from '../../domain/tasks.js';
import type { Assignment } from '../../store/placements.js';
import type { WatchEntry } from './watch-entry.js';

type TaskSignalName = 'taskEnded' | 'taskMatched' | 'taskAdmission';

const DEADLINE_MS = 10_000;

/** Tells a run's workflow about its commands and its runner. */
export class Reporter {
  constructor(private readonly client: Client) {}

  /** To the workflow id, and so to whichever execution is current. A closed workflow has no live task. */
  async signal<Name extends TaskSignalName>(
    entry: WatchEntry,
    name: Name,
    news: Omit<Signals[Name], keyof TaskSignal>,
  ): Promise<void> {
    const payload = { task: entry.label, ...news, key: entry.key, incarnation: entry.run.incarnation };
    await this.#unlessGone(() => this.client.workflow.getHandle(entry.workflowId).signal(name, payload));
  }

  async runnerLost(workflowId: string, { run, epoch }: Assignment): Promise<void> {
    const payload: Signals['runnerLost'] = { incarnation: run.incarnation, epoch };
    await this.#unlessGone(() => this.client.workflow.getHandle(workflowId).signal('runnerLost', payload));
  }

  /** Temporal Cloud does not bill this question. */
  async isOpen(workflowId: string): Promise<boolean> {
    let isOpen = false;
    await this.#unlessGone(async () => {
      isOpen = (await this.client.workflow.getHandle(workflowId).describe()).status.name === 'RUNNING';
    });
    return isOpen;
  }

  /** An activity that does not exist yet finds the ending by itself when it starts. */
  async closeActivity({ workflowId, key }: WatchEntry, { status, exitCode }: Ending): Promise<void> {
    await this.#unlessGone(() =>
      this.client.activity.complete({ workflowId, activityId: `command-${key}` }, { status, exitCode }),
    );
  }

  async #unlessGone(request: () => Promise<void>): Promise<void> {
    try {
      await this.client.withDeadline(Date.now() + DEADLINE_MS, request);
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError || error instanceof ActivityNotFoundError)) throw error;
    }
  }
}
