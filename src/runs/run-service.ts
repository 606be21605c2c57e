import { randomUUID } from 'node:crypto';
import { WorkflowNotFoundError } from '@temporalio/client';
import { type CreateRun, type Decision, MAX_UNREAD_MESSAGES, type SendMessage } from '../contract/requests.js';
import type { Task } from '../contract/responses.js';
import { isLive } from '../contract/status.js';
import { Catalog } from '../store/catalog.js';
import { isSettled, latestBatch } from '../store/journal.js';
import type { RunStore } from '../store/run-store.js';
import { messageOf } from '../support/errors.js';
import { type Mask, maskFor } from '../support/mask.js';
import { clip } from '../support/text.js';
import { Capacity } from './capacity.js';
import { checkCostLimit, createRun } from './create.js';
import type { RunDependencies } from './dependencies.js';
import { RequestError } from './errors.js';
import { checkImages, putImages } from './given-images.js';
import { deleteHistories } from './histories.js';
import { Outbox } from './outbox.js';
import { RunFollower } from './run-follower.js';
import { type OpenRun, RunReader } from './run-reader.js';

const ORDERLY_STOP_SECONDS = 10;
const HEALTH_DEADLINE_MS = 2000;

/** Creates, steers and ends runs, for the API and for whatever else acts on them. */
export class RunService {
  readonly read: RunReader;
  readonly follow: RunFollower;
  readonly #catalog: Catalog;
  readonly #outbox: Outbox;
  readonly #capacity: Capacity;

  constructor(private readonly deps: RunDependencies) {
    this.read = new RunReader(deps);
    this.follow = new RunFollower(deps, this.read);
    this.#catalog = new Catalog(deps.store);
    this.#outbox = new Outbox(deps);
    this.#capacity = new Capacity(deps.store, deps.policy.maxActiveRuns);
  }

  /** `isNew` is false where the same request was made before. */
  async create(request: CreateRun): Promise<{ run: OpenRun; isNew: boolean }> {
    const parts = { catalog: this.#catalog, outbox: this.#outbox, capacity: this.#capacity };
    const { record, isNew } = await createRun(request, parts, this.deps);
    return { run: this.read.of(record), isNew };
  }

  /** Messages are numbered by conditional writes, so concurrent senders agree on their order and on repeats. */
  async sendMessage({ record, data }: OpenRun, request: SendMessage): Promise<string> {
    checkCostLimit(request.limits, record.model, this.deps.policy);
    const checked = await checkImages(request.images);
    if (await data.find('deleting')) throw new RequestError('conflict', 'The run is being deleted.');
    const mask = await this.#maskOf(data);
    const images = await putImages(data, checked);
    const message = { ...request, text: mask(request.text), images, id: request.id ?? `msg_${randomUUID()}` };
    const snapshot = (await latestBatch(data))?.snapshot;
    const dealtWith = Math.max(snapshot?.messagesInTranscript ?? 0, snapshot?.messagesSettled ?? 0);
    await this.#outbox.accept(data.run.id, async () => {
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
    await this.#capacity.count(data.run);
    return message.id;
  }

  /** The first decision stands. The same one again is accepted. */
  async decide({ record, data }: OpenRun, id: string, { approve, reason }: Decision): Promise<void> {
    const decision = { approve, reason: reason && (await this.#maskOf(data))(reason) };
    const isPending = (await latestBatch(data))?.snapshot.approval?.id === id;
    if (isPending)
      await this.#outbox.accept(data.run.id, async () => ({
        record,
        isFirst: await data.create(`decisions/${id}`, decision),
      }));
    const standing = /^ap_\d+_\d+$/.test(id) ? await data.find(`decisions/${id}`) : undefined;
    if (!standing) throw new RequestError('not_found', `The run has no pending approval ${clip(id, 64)}.`);
    if (standing.approve !== decision.approve)
      throw new RequestError('conflict', `${id} has already been ${standing.approve ? 'approved' : 'denied'}.`);
  }

  async killTask(run: OpenRun, idOrName: string): Promise<Task> {
    const task = await this.read.task(run, idOrName);
    if (isLive(task)) await this.#outbox.signal(run.record, 'killTask', { id: task.id });
    return task;
  }

  async cancel({ record, data }: OpenRun): Promise<void> {
    if (await isSettled(data, await latestBatch(data))) return;
    await this.#outbox.signal(record, 'cancel', { throughMessage: await this.#outbox.deliver(record) });
  }

  /** An orderly stop comes first, so that no activity is left to write after the removal. */
  async delete(run: OpenRun): Promise<void> {
    const { temporal, workspaces, feed, log, shutdown } = this.deps;
    const { record, data } = run;
    // Not needed for the removal itself, which is how room is made on a full disk.
    const forbidRestarts = (): Promise<void> => data.write('deleting', true).catch(() => {});
    await this.cancel(run)
      .finally(forbidRestarts)
      .then(() => this.follow.waitFor(run, ORDERLY_STOP_SECONDS, shutdown, false))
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
    await this.#capacity.release(data.run);
    await this.#catalog.removeData(record);
    await this.#catalog.removeRecord(record);
    feed.setLive(data.run, {});
    log.info({ runId: data.run.id }, 'run deleted');
  }

  /** Delivers what was accepted before a crash, or while Temporal was away. */
  sweepOutbox(): Promise<void> {
    return this.#outbox.sweep();
  }

  /** Throws where a new run could not be carried out. */
  async checkHealth(): Promise<void> {
    const { temporal } = this.deps;
    const { namespace } = temporal.options;
    const ask = (): Promise<unknown> => temporal.workflowService.describeNamespace({ namespace });
    await temporal.withDeadline(Date.now() + HEALTH_DEADLINE_MS, ask).catch(() => {
      throw new RequestError('unavailable', `Temporal does not answer for the namespace ${namespace}.`);
    });
  }

  async #maskOf(data: RunStore): Promise<Mask> {
    return maskFor(this.deps.vault.open(data, await data.read('spec')).secrets);
  }
}
