import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Ref } from '../../domain/ids.js';
import { hashOf, type RunStore } from '../../store/run-store.js';
import type { Chunk, Manifest } from '../../store/saved-workspace.js';

export const CHUNK_BYTES = 64 * 1024;
const PACK_BYTES = 4 * 1024 * 1024;

export async function putCompressed(data: RunStore, content: Buffer | string): Promise<Ref> {
  return data.putBlob(await promisify(gzip)(content, { level: 1 }));
}

/** Collects the chunks that the store does not have yet into packs. A chunk learns its pack at `flush`. */
export class Packer {
  readonly #known = new Map<string, Chunk>();
  #pending: { chunk: Chunk; bytes: Buffer }[] = [];
  #size = 0;

  constructor(
    private readonly data: RunStore,
    saved: Manifest,
  ) {
    for (const { chunks = [] } of saved.values()) for (const chunk of chunks) this.#known.set(chunk[0], chunk);
  }

  async add(content: Buffer): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    for (let start = 0; start < content.length; start += CHUNK_BYTES) {
      const bytes = content.subarray(start, start + CHUNK_BYTES);
      const hash = hashOf(bytes);
      const chunk = this.#known.get(hash) ?? [hash, '', this.#size, bytes.length];
      chunks.push(chunk);
      if (this.#known.has(hash)) continue;
      this.#known.set(hash, chunk);
      this.#pending.push({ chunk, bytes: Buffer.from(bytes) });
      this.#size += bytes.length;
      if (this.#size >= PACK_BYTES) await this.flush();
    }
    return chunks;
  }

  async flush(): Promise<void> {
    if (this.#pending.length === 0) return;
    const pack = await putCompressed(this.data, Buffer.concat(this.#pending.map(({ bytes }) => bytes)));
    for (const { chunk } of this.#pending) chunk[1] = pack;
    this.#pending = [];
    this.#size = 0;
  }
}
