import type { DurableEvent, RunEvent } from '../contract/events.js';
import type { Batch } from '../domain/journal.js';
import { changesOf, type Feed } from '../store/feed.js';
import { batchesBetween, batchOfEvent, isSettled, latestBatch } from '../store/journal.js';
import type { RunStore } from '../store/run-store.js';
import { expandEvent } from './expand-event.js';
import { LiveCursor } from './live-cursor.js';

/**
 * The run's events after `afterId`, until it has ended. They are read from the store as the listener
 * takes them and are queued nowhere, so a slow listener costs no memory.
 */
export async function* eventsOf(
  data: RunStore,
  feed: Feed,
  afterId: number,
  signal: AbortSignal,
): AsyncGenerator<RunEvent> {
  const cursor = new LiveCursor();
  let latest: Batch | undefined;
  for await (const _ of changesOf(feed, data.run, signal)) {
    const sentThrough = latest?.seq;
    latest = await latestBatch(data, latest);
    if (latest) {
      const first = sentThrough ? sentThrough + 1 : await batchOfEvent(data, afterId + 1, latest.seq);
      for await (const { events, firstEventId, at } of batchesBetween(data, first, latest.seq)) {
        for (const [index, stored] of events.entries()) {
          const id = firstEventId + index;
          if (id <= afterId) continue;
          const event = { id, at: new Date(at).toISOString(), ...(await expandEvent(data, stored)) } as DurableEvent;
          yield* cursor.before(event, event.type === 'model.reply' ? await feed.getLive(data.run) : {});
          yield event;
        }
      }
    }
    if (await isSettled(data, latest)) return;
    yield* cursor.catchUp(await feed.getLive(data.run));
  }
}
