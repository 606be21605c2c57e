import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { type RunKey, slugOf } from '../domain/ids.js';
import { pause } from '../support/repeat.js';
import { type Feed, type LiveState, localFeed } from './feed.js';
import { RunStore } from './run-store.js';
import type { Store } from './store.js';

/** The pause after a write. R2 takes one a second for each key. Each holds all the text so far, so long text waits longer. */
const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 5000;
const CHARACTERS_A_MS = 8;

/** For roles that share only the store, which cannot call anyone back. */
export function sharedFeed(store: Store, log: Logger): Feed {
  const here = localFeed();
  const announced = new LRUCache<string, number>({ max: 10_000 });
  /** By run, while a write or the pause after it is under way. */
  const recent = new Map<string, { state: LiveState; isDue: boolean }>();

  async function keepWriting(run: RunKey): Promise<void> {
    const data = new RunStore(store, run);
    for (let next = recent.get(slugOf(run)); next?.isDue; next = recent.get(slugOf(run))) {
      next.isDue = false;
      const { state } = next;
      const writing = state.text || state.stalled ? data.write('live', state) : store.remove(`${data.root}/live`);
      await writing.catch((err: unknown) => log.debug({ runId: run.id, err }, 'could not write live state'));
      const forLength = (state.text?.soFar.length ?? 0) / CHARACTERS_A_MS;
      await pause(Math.min(LONGEST_PAUSE_MS, Math.max(SHORTEST_PAUSE_MS, forLength)));
    }
    recent.delete(slugOf(run));
  }

  function changed(run: RunKey): void {
    announced.set(slugOf(run), performance.now());
    here.changed(run);
  }

  return {
    changed,
    watch: here.watch,
    announcedAt: (run) => announced.get(slugOf(run)) ?? Number.NEGATIVE_INFINITY,
    setLive(run, state) {
      const isWriting = recent.has(slugOf(run));
      recent.set(slugOf(run), { state, isDue: true });
      if (!isWriting) void keepWriting(run);
      // Each announcement makes listeners ask the store, and text comes word by word.
      if (!state.text) changed(run);
    },
    textEnded(run) {
      const next = recent.get(slugOf(run));
      if (next?.state.text) next.isDue = false;
    },
    async getLive(run) {
      const next = recent.get(slugOf(run));
      return next?.isDue ? next.state : ((await new RunStore(store, run).find('live')) ?? {});
    },
  };
}
