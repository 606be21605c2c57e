import { randomUUID } from 'node:crypto';
import { WorkflowNotFoundError } from '@temporalio/client';
import { RequestError } from '../api/errors.js';
import { type Decision, MAX_UNREAD_MESSAGES, RunId, type SendMessage } from '../contract/requests.js';
import type { Run } from '../contract/responses.js';
import { hasEnded } from '../contract/status.js';
import type { Batch } from '../domain/journal.js';
import { workflowUrl } from '../server/temporal.js';
import { Catalog, type RunRecord } from '../store/catalog.js';
import { changesOf } from '../store/feed.js';
import { isSettled, latestBatch } from '../store/journal.js';
import type { RunStore } from '../store/run-store.js';
import { messageOf } from '../support/errors.js';
import { type Mask, maskFor } from '../support/mask.js';
import { withTimeout } from '../support/repeat.js';
import { clip } from '../support/text.js';
import { Capacity } from './capacity.js';
import { checkCostLimit } from './create.js';
import type { ApiDependencies } from './dependencies.js';
import { deleteHistories } from './histories.js';
import { Outbox } from './outbox.js';
import { viewOfRun, withPendingInput } from './views.js';

const ORDERLY_STOP_SECONDS = 10;

export interface OpenRun {
  record: RunRecord;
  data: RunStore;
}

/** What the API does to a run that exists. */
export class RunService {
  readonly catalog: Catalog;
  readonly outbox: Outbox;
  readonly capacity: Capacity;

  constructor(readonly deps: ApiDependencies) {
    this.catalog = new Catalog(deps.store);
    this.outbox = new Outbox(deps);
    this.capacity = new Capacity(deps.store, deps.settings.MEANWHILE_MAX_ACTIVE_RUNS);
  }

  of(record: RunRecord): OpenRun {
    return { record, data: this.catalog.dataOf(record.config.run) };
  }

  async open(id: string): Promise<OpenRun> {
    const record = RunId.safeParse(id).success ? await this.catalog.find(id) : undefined;
    if (!record) throw new RequestError('not_found', `There is no run ${clip(id, 128)}.`);
    return this.of(record);
  }

  async describe({ record, data }: OpenRun, known?: Batch): Promise<Run> {
    const batch = await withPendingInput(data, await latestBatch(data, known));
    return viewOfRun(data, record, batch, workflowUrl(this.deps.settings, record.workflowId));
  }

  /** The run once it has ended or, if that counts, needs approval; or as it is when the time is up. */
  async waitFor(run: OpenRun, seconds: number, signal: AbortSignal, approvalCounts = true): Promise<Run> {
    let batch: Batch | undefined;
    await withTimeout(seconds * 1000, signal, async (over) => {
      for await (const _ of changesOf(this.deps.feed, run.data.run, over)) {
        batch = await latestBatch(run.data, batch);
        const snapshot = (await withPendingInput(run.data, batch))?.snapshot;
        if (snapshot && (hasEnded(snapshot) || (approvalCounts && snapshot.approval))) return;
      }
    });
    return this.describe(run, batch);
  }

  /** Messages are numbered by conditional writes, so concurrent senders agree on their order and on repeats. */
  async sendMessage({ record, data }: OpenRun, request: SendMessage): Promise<string> {
    checkCostLimit(request.limits, record.model, this.deps.settings);
    if (await data.find('deleting')) throw new RequestError('conflict', 'The run is being deleted.');
    const mask = await this.#maskOf(data);
    const message = { ...request, text: mask(request.text), id: request.id ?? `msg_${randomUUID()}` };
    const snapshot = (await latestBatch(data))?.snapshot;
    const dealtWith = Math.max(snapshot?.messagesInTranscript ?? 0, snapshot?.messagesSettled ?? 0);
    await this.outbox.accept(data.run.id, async () => {
      for (let seq = request.id ? 1 : dealtWith + 1; ; ) {
        const stored = await data.find(`messages/${seq}`);
        if (stored?.id === message.id) break;
        if (stored) seq++;
        else if (seq - dealtWith > MAX_UNREAD_MESSAGES)
          throw new RequestError('too_many_requests', `The run has ${MAX_UNREAD_MESSAGES} unread messages.`);
        else if (await data.create(`messages/${seq}`, message)) break;
      }
      return { record };
    });
    await this.capacity.count(data.run);
    return message.id;
  }

  /** The first decision stands. The same one again is accepted. */
  async decide({ record, data }: OpenRun, id: string, { approve, reason }: Decision): Promise<void> {
    const decision = { approve, reason: reason && (await this.#maskOf(data))(reason) };
    const isPending = (await latestBatch(data))?.snapshot.approval?.id === id;
    if (isPending)
      await this.outbox.accept(data.run.id, async () => ({
        record,
        isFirst: await data.create(`decisions/${id}`, decision),
      }));
    const standing = /^ap_\d+_\d+$/.test(id) ? await data.find(`decisions/${id}`) : undefined;
    if (!standing) throw new RequestError('not_found', `The run has no pending approval ${clip(id, 64)}.`);
    if (standing.approve !== decision.approve)
      throw new RequestError('conflict', `${id} has already been ${standing.approve ? 'approved' : 'denied'}.`);
  }

  async cancel({ record, data }: OpenRun): Promise<void> {
    if (await isSettled(data, await latestBatch(data))) return;
    await this.outbox.signal(record, 'cancel', { throughMessage: await this.outbox.deliver(record) });
  }

  /** An orderly stop comes first, so that no activity is left to write after the removal. */
  async delete(run: OpenRun): Promise<void> {
    const { temporal, workspaces, feed, log, shutdown } = this.deps;
    const { record, data } = run;
    // Not needed for the removal itself, which is how room is made on a full disk.
    const forbidRestarts = (): Promise<void> => data.write('deleting', true).catch(() => {});
    await this.cancel(run)
      .finally(forbidRestarts)
      .then(() => this.waitFor(run, ORDERLY_STOP_SECONDS, shutdown, false))
      // A run whose store is damaged can still be deleted.
      .catch((error: unknown) => error instanceof RequestError && Promise.reject(error));
    await temporal.workflow
      .getHandle(record.workflowId)
      .terminate('The run was deleted.')
      .catch((error: unknown) => {
        if (!(error instanceof WorkflowNotFoundError))
          throw new RequestError('unavailable', `Temporal did not answer: ${messageOf(error)}`);
      });
    await deleteHistories(temporal, record).catch((err: unknown) =>
      log.warn({ runId: data.run.id, err }, "could not delete the run's histories"),
    );
    await workspaces.remove(data);
    await this.capacity.release(data.run);
    await this.catalog.remove(record);
    feed.setLive(data.run, {});
    log.info({ runId: data.run.id }, 'run deleted');
  }

  async #maskOf(data: RunStore): Promise<Mask> {
    return maskFor(this.deps.vault.open(data, await data.read('spec')).secrets);
  }
}
