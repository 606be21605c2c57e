import type { Logger } from 'pino';
import { type RunKey, slugOf } from '../domain/ids.js';
import { pause } from '../support/repeat.js';
import type { Feed, LiveState } from './feed.js';
import { RunStore } from './run-store.js';
import type { Store } from './store.js';

/** Both how often live state is written, and how often a reader that waits looks again. */
const PERIOD_MS = 200;

/** For roles that share only the store, which cannot call anyone back. */
export function sharedFeed(store: Store, log: Logger): Feed {
  const unwritten = new Map<string, LiveState | undefined>();

  async function keepWriting(run: RunKey): Promise<void> {
    const data = new RunStore(store, run);
    for (let state = unwritten.get(slugOf(run)); state; state = unwritten.get(slugOf(run))) {
      unwritten.set(slugOf(run), undefined);
      const writing = state.text || state.stalled ? data.write('live', state) : store.remove(`${data.root}/live`);
      await Promise.all([
        pause(PERIOD_MS),
        writing.catch((err: unknown) => log.debug({ runId: run.id, err }, 'could not write live state')),
      ]);
    }
    unwritten.delete(slugOf(run));
  }

  return {
    changed() {},
    setLive(run, state) {
      const isWriting = unwritten.has(slugOf(run));
      unwritten.set(slugOf(run), state);
      if (!isWriting) void keepWriting(run);
    },
    getLive: async (run) => unwritten.get(slugOf(run)) ?? (await new RunStore(store, run).find('live')) ?? {},
    watch(_, listener) {
      const timer = setInterval(listener, PERIOD_MS);
      return () => clearInterval(timer);
    },
  };
}
