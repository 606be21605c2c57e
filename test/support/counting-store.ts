import { folderStore } from '../../src/store/folder-store.js';
import { scratchFolder } from './harness.js';

/** A store in a folder that records each call. `before` may hold a call up, or fail it. */
export function countingStore() {
  const plain = folderStore(scratchFolder());
  const counted = { plain, calls: [], underWay: 0, before: () => {}, store: {} };
  for (const [method, act] of Object.entries(plain)) {
    counted.store[method] = async (key, ...rest) => {
      const call = { method, key, bytes: rest[0]?.length ?? 0 };
      counted.calls.push(call);
      counted.underWay++;
      try {
        await counted.before(call);
        return await act(key, ...rest);
      } finally {
        counted.underWay--;
      }
    };
  }
  return counted;
}
