// A runner's side of the pool: which runs it holds, and letting go of those that it no longer does.

import { type RunKey, slugOf } from '../../domain/ids.js';
import type { Batch } from '../../domain/journal.js';
import { Catalog } from '../../store/catalog.js';
import { isSettled, latestBatch } from '../../store/journal.js';
import { type Assignment, Placements } from '../../store/placements.js';
import { RunStore } from '../../store/run-store.js';
import type { Services } from '../../store/services.js';
import { KeyedMutex } from '../../support/keyed-mutex.js';
import type { Reporter } from '../commands/reporter.js';
import type { Admit, Workspaces } from '../workspace/workspaces.js';
import type { OwnLease } from './own-lease.js';

interface Held {
  assignment: Assignment;
  /** The workflow has used the workspace, and not released it: it will, so there is no need to watch for its end. */
  isInUse?: boolean;
  lastSeen?: Batch;
  isLeaving?: boolean;
}

export class HeldRuns {
  readonly #held = new Map<string, Held>();
  readonly #admissions = new KeyedMutex();
  readonly #arriving = new Set<string>();
  readonly #placements: Placements;

  constructor(
    private readonly runner: { id: string; queue: string; lease: OwnLease },
    private readonly workspaces: Workspaces,
    private readonly reporter: Reporter,
    private readonly services: Services,
  ) {
    this.#placements = new Placements(services.store);
  }

  get runCount(): number {
    return new Set([...this.#held.keys(), ...this.#arriving]).size;
  }

  /** Before the runner does anything else: a run may have moved while it was away. */
  async open(): Promise<void> {
    for (const assignment of await this.#placements.of(this.runner.id))
      this.#held.set(slugOf(assignment.run), { assignment });
    const strays = (await this.workspaces.home.all()).filter(({ run, prepared }) => !this.holds(run, prepared?.epoch));
    await Promise.all(strays.map(({ run }) => this.workspaces.remove(this.#dataOf(run))));
  }

  holds(run: RunKey, epoch: number | undefined): boolean {
    return epoch !== undefined && this.#held.get(slugOf(run))?.assignment.epoch === epoch;
  }

  markInUse(run: RunKey, isInUse: boolean): void {
    const held = this.#held.get(slugOf(run));
    if (held) held.isInUse = isInUse;
  }

  readonly admit: Admit = (data, afterEpoch, prepare) =>
    this.#admissions.run(data.root, async () => {
      const slug = slugOf(data.run);
      this.#arriving.add(slug);
      try {
        await this.runner.lease.ensure();
        const assignment =
          (await this.#standing(data, afterEpoch)) ?? (await this.#placements.assign(data, this.runner.id));
        this.#held.set(slug, { assignment });
        return await prepare({ queue: this.runner.queue, epoch: assignment.epoch });
      } finally {
        this.#arriving.delete(slug);
      }
    });

  /** Stops the commands of runs that were taken away, and hands back those that have ended. */
  async reconcile(): Promise<void> {
    const before = [...this.#held].filter(([slug]) => !this.#arriving.has(slug));
    if (before.length === 0) return;
    const standing = new Set(
      (await this.#placements.of(this.runner.id)).map(({ run, epoch }) => `${slugOf(run)}/${epoch}`),
    );
    for (const [slug, held] of before) {
      const data = this.#dataOf(held.assignment.run);
      const isTaken = !standing.has(`${slug}/${held.assignment.epoch}`);
      const isOver = async (): Promise<boolean> => {
        if (held.isInUse) return false;
        held.lastSeen = await latestBatch(data, held.lastSeen);
        return isSettled(data, held.lastSeen);
      };
      if (held.isLeaving) continue;
      if (!isTaken && !(await isOver().catch(() => false))) continue;
      // Not awaited: one run's slow save must not keep another's commands running.
      held.isLeaving = true;
      this.#admissions
        .run(data.root, async () => this.#held.get(slug) === held && this.#letGo(data, held, isTaken))
        .catch((err: unknown) => {
          held.isLeaving = false;
          this.services.log.warn({ runId: data.run.id, err }, 'could not let go of the run; trying again');
        });
    }
  }

  /** The assignment of an earlier attempt, if its workspace is here and it still stands. */
  async #standing(data: RunStore, afterEpoch: number): Promise<Assignment | undefined> {
    const assignment = this.#held.get(slugOf(data.run))?.assignment;
    const isHere =
      assignment &&
      assignment.epoch > afterEpoch &&
      this.workspaces.home.of(data.run).prepared?.epoch === assignment.epoch;
    return isHere && (await this.#placements.stands(assignment)) ? assignment : undefined;
  }

  async #letGo(data: RunStore, { assignment }: Held, isTaken: boolean): Promise<void> {
    const { store, log } = this.services;
    const record = isTaken ? await new Catalog(store).find(data.run.id) : undefined;
    // Told first, so that its tasks read as lost and not as killed. The commands stop even if Temporal is away.
    const telling = record && this.reporter.runnerLost(record.workflowId, assignment);
    await Promise.resolve(telling).finally(() =>
      isTaken ? this.workspaces.remove(data) : this.workspaces.release(data),
    );
    // The run was deleted, and a save or a log may have been on its way.
    if (isTaken && record?.config.run.incarnation !== data.run.incarnation) await store.removeFolder(data.root);
    await this.#placements.unassign(assignment);
    this.#held.delete(slugOf(data.run));
    log.info({ runId: data.run.id, epoch: assignment.epoch }, isTaken ? 'run is no longer held here' : 'run released');
  }

  #dataOf(run: RunKey): RunStore {
    return new RunStore(this.services.store, run);
  }
}
