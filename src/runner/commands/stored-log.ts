// A copy of a command's output in the store, in blocks. Only the last block is ever written again.
import { LRUCache } from 'lru-cache';
import type { RunStore } from '../../store/run-store.js';
import { KeyedMutex } from '../../support/keyed-mutex.js';
import { firstKept, type LogSource, SEGMENT_BYTES } from './log.js';

const BLOCK_BYTES = 128 * 1024;

const folderOf = (data: RunStore, key: string): string => `${data.root}/output/${key}`;

export function storedLog(data: RunStore, key: string): LogSource {
  const block = (index: number): Promise<Buffer | undefined> => data.store.get(`${folderOf(data, key)}/${index}`);
  return {
    async size() {
      const last = await data.highestIn(`output/${key}`);
      return last === undefined ? 0 : last * BLOCK_BYTES + ((await block(last))?.length ?? 0);
    },

    async read(offset, length) {
      const blocks: Buffer[] = [];
      for (let index = Math.floor(offset / BLOCK_BYTES); length > 0 && index * BLOCK_BYTES < offset + length; index++) {
        const bytes = await block(index);
        if (bytes) blocks.push(bytes);
        if (bytes?.length !== BLOCK_BYTES) break;
      }
      return Buffer.concat(blocks).subarray(offset % BLOCK_BYTES, (offset % BLOCK_BYTES) + length);
    },
  };
}

/** Keeps the store's copies up with the logs on this runner. */
export class LogPublisher {
  /** Forgetting one only costs uploading it again. */
  readonly #published = new LRUCache<string, number>({ max: 10_000 });
  readonly #turns = new KeyedMutex();

  publish(data: RunStore, key: string, log: LogSource): Promise<void> {
    const folder = folderOf(data, key);
    return this.#turns.run(folder, async () => {
      const [from, size] = [this.#published.get(folder) ?? 0, await log.size()];
      if (size <= from) return;
      for (
        let start = firstKept(from - (from % BLOCK_BYTES), size);
        start < size;
        start = firstKept(start + BLOCK_BYTES, size)
      ) {
        await data.store.put(
          `${folder}/${start / BLOCK_BYTES}`,
          await log.read(start, Math.min(BLOCK_BYTES, size - start)),
        );
      }
      this.#published.set(folder, size);
      const isDropped = (index: number): boolean => firstKept(index * BLOCK_BYTES, size) !== index * BLOCK_BYTES;
      if (!isDropped(SEGMENT_BYTES / BLOCK_BYTES)) return;
      for (const name of await data.store.list(folder))
        if (isDropped(Number(name))) await data.store.remove(`${folder}/${name}`);
    });
  }
}
