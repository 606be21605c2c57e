import { LRUCache } from 'lru-cache';
import { type RunKey, slugOf } from '../domain/ids.js';
import { isDiskFull, messageOf } from '../support/errors.js';

/** The latest of what is not durable. Listeners keep only their place in it, so a slow one costs no memory. */
export interface LiveState {
  /** The model's text so far. `stream` differs for each attempt at a turn. */
  text?: { turn: number; stream: string; soFar: string };
  stalled?: string;
}

/** Tells readers that a run has changed, and carries its live state to them. */
export interface Feed {
  changed(run: RunKey): void;
  setLive(run: RunKey, state: LiveState): void;
  getLive(run: RunKey): Promise<LiveState>;
  /** Calls `listener` whenever there may be something new. Returns how to stop. */
  watch(run: RunKey, listener: () => void): () => void;
}

/** For roles that share a process. */
export function localFeed(): Feed {
  const listeners = new Map<string, Set<() => void>>();
  const live = new LRUCache<string, LiveState>({
    maxSize: 16_000_000,
    sizeCalculation: ({ text }) => 1000 + (text?.soFar.length ?? 0),
  });
  const changed = (run: RunKey): void => {
    for (const listener of listeners.get(slugOf(run)) ?? []) listener();
  };
  return {
    changed,
    setLive(run, state) {
      live.set(slugOf(run), state);
      changed(run);
    },
    getLive: async (run) => live.get(slugOf(run)) ?? {},
    watch(run, listener) {
      const group = listeners.get(slugOf(run)) ?? new Set();
      listeners.set(slugOf(run), group.add(listener));
      return () => {
        if (group.delete(listener) && group.size === 0) listeners.delete(slugOf(run));
      };
    },
  };
}

/** Yields at once and then after each change, however many happened meanwhile, until `signal` aborts. */
export async function* changesOf(feed: Feed, run: RunKey, signal: AbortSignal): AsyncGenerator<void> {
  let pending = true;
  let resume = (): void => {};
  const wake = (): void => {
    pending = true;
    resume();
  };
  const unwatch = feed.watch(run, wake);
  signal.addEventListener('abort', wake);
  try {
    while (!signal.aborted) {
      if (pending) {
        pending = false;
        yield;
      } else {
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
      }
    }
  } finally {
    unwatch();
    signal.removeEventListener('abort', wake);
  }
}

export function describeStall(error: unknown): string {
  return isDiskFull(error)
    ? `The disk is full; the run goes on when there is room. (${messageOf(error)})`
    : messageOf(error);
}
