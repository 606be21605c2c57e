// Gets what has been accepted into the store on to the workflow, whatever crashes in between.
import { randomUUID } from 'node:crypto';
import { hasEnded } from '../contract/status.js';
import { WORKFLOW_TYPE } from '../domain/run-config.js';
import type { Signals } from '../domain/signals.js';
import { Catalog, type RunRecord } from '../store/catalog.js';
import { latestBatch } from '../store/journal.js';
import { messageOf } from '../support/errors.js';
import { escapeMarkdown, NO_PREVIEW, preview } from '../support/text.js';
import type { RunDependencies } from './dependencies.js';
import { RequestError } from './errors.js';

const SIGNAL_DEADLINE_MS = 5000;
/** Until then a marker may belong to a request that is still writing. */
const MARKER_SETTLES_MS = 60_000;
const LEGEND =
  'A coding agent. In the timeline, each `bg_` bar is a command that runs while the model goes on. ' +
  'Its `taskEnded` signal reaches the model with the next `model turn`.';

export class Outbox {
  readonly #catalog: Catalog;
  readonly #ownMarkers = new Set<string>();

  constructor(private readonly deps: RunDependencies) {
    this.#catalog = new Catalog(deps.store);
  }

  /** Marks the run in the outbox, lets `write` store something for it, and delivers. A marker that is left is swept. */
  async accept<T extends { record: RunRecord }>(id: string, write: () => Promise<T>): Promise<T> {
    const { store, feed, log } = this.deps;
    const marker = `${Date.now()}_${randomUUID()}_${id}`;
    this.#ownMarkers.add(marker);
    try {
      await store.put(`outbox/${marker}`, '');
      const written = await write();
      feed.changed(written.record.config.run);
      await this.deliver(written.record).then(
        () => store.remove(`outbox/${marker}`),
        (err: unknown) => log.warn({ runId: id, err }, 'accepted; it will be delivered when Temporal answers'),
      );
      return written;
    } finally {
      this.#ownMarkers.delete(marker);
    }
  }

  async sweep(): Promise<void> {
    const { store, log } = this.deps;
    for (const marker of await store.list('outbox')) {
      if (this.#ownMarkers.has(marker)) continue;
      const [madeAt, , ...id] = marker.split('_');
      try {
        const record = await this.#catalog.find(id.join('_'));
        if (record) await this.deliver(record);
        if (Date.now() - Number(madeAt) > MARKER_SETTLES_MS) await store.remove(`outbox/${marker}`);
      } catch (err) {
        if (err instanceof RequestError) throw err; // Temporal is away, for the others too.
        log.warn({ runId: id.join('_'), err }, 'could not deliver');
      }
    }
  }

  /** Signals, in order, whatever the workflow may not have. Returns the number of the last message. */
  async deliver(record: RunRecord): Promise<number> {
    const data = this.#catalog.dataOf(record.config.run);
    const snapshot = (await latestBatch(data))?.snapshot;
    let seq = (snapshot && (hasEnded(snapshot) ? snapshot.messagesSettled : snapshot.messagesReceived)) ?? 0;
    for (
      let message = await data.find(`messages/${seq + 1}`);
      message;
      message = await data.find(`messages/${seq + 1}`)
    ) {
      const { text, interrupt, limits } = message;
      await this.signal(record, 'userMessage', {
        seq: ++seq,
        preview: record.previews ? preview(text) : NO_PREVIEW,
        interrupt,
        limits,
      });
    }
    const id = snapshot?.approval?.id;
    const decision = id && (await data.find(`decisions/${id}`));
    if (decision) await this.signal(record, 'approval', { id, ...decision });
    return seq;
  }

  /** Starts an execution where none is open. It loads the run from the store, and closes if there is nothing to do. */
  async signal<Name extends keyof Signals>(record: RunRecord, signal: Name, payload: Signals[Name]): Promise<void> {
    const { temporal, policy } = this.deps;
    if (await this.#catalog.dataOf(record.config.run).find('deleting')) return;
    const start = (): Promise<unknown> =>
      temporal.workflow.signalWithStart(WORKFLOW_TYPE, {
        workflowId: record.workflowId,
        taskQueue: policy.taskQueue,
        args: [record.config],
        signal,
        signalArgs: [payload],
        staticSummary: record.previews ? escapeMarkdown(record.summary) : undefined,
        staticDetails: LEGEND,
        // Part of the time to recover from a crash.
        workflowTaskTimeout: '5 seconds',
      });
    await temporal.withDeadline(Date.now() + SIGNAL_DEADLINE_MS, start).catch((error: unknown) => {
      throw new RequestError('unavailable', `Temporal did not answer: ${messageOf((error as Error).cause ?? error)}`);
    });
  }
}
