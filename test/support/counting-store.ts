import { folderStore } from '../../src/store/folder-store.js';
import { scratchFolder } from './harness.js';

/** A store in a folder that records each call. `before` may hold a call up, or fail it. */
export function countingStore() {
  const plain = folderStore(scratchFolder());
  const counted = { plain, calls: [], before: () => {}, store: {} };
  for (const [method, act] of Object.entries(plain)) {
    counted.store[method] = async (key, ...rest) => {
      const call = { method, key, bytes: rest[0]?.length ?? 0 };
      counted.calls.push(call);
      await counted.before(call);
      return act(key, ...rest);
    };
  }
  return counted;
}
