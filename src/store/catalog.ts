// Which runs exist.

import type { RunKey } from '../domain/ids.js';
import type { RunConfig } from '../domain/run-config.js';
import { RunStore } from './run-store.js';
import { getJson, type Store } from './store.js';

/** Written once, conditionally: that write is what creates the run. */
export interface RunRecord {
  config: RunConfig;
  /** A hash of the request, to tell a repeat from a conflict. */
  fingerprint: string;
  createdAt: number;
  summary: string;
  /** Whether starts of its texts may enter Temporal's history. */
  previews: boolean;
  model: string;
  metadata: Record<string, unknown>;
  workflowId: string;
}

const END_OF_TIME = 10 ** 13 - 1;

/** Sorts newest first, and serves as the list's cursor. */
function indexName({ createdAt, config }: RunRecord): string {
  return `${String(END_OF_TIME - createdAt).padStart(13, '0')}-${config.run.id}`;
}

export class Catalog {
  constructor(readonly store: Store) {}

  dataOf(run: RunKey): RunStore {
    return new RunStore(this.store, run);
  }

  find(id: string): Promise<RunRecord | undefined> {
    return getJson(this.store, `runs/${id}`);
  }

  /** Returns false where the id is taken. An index entry without its record is passed over by `newestFirst`. */
  async add(record: RunRecord): Promise<boolean> {
    await this.store.put(`index/${indexName(record)}`, '');
    return this.store.create(`runs/${record.config.run.id}`, JSON.stringify(record));
  }

  async *newestFirst(after = ''): AsyncGenerator<{ record: RunRecord; cursor: string }> {
    for (const cursor of await this.store.list('index')) {
      const record = cursor > after ? await this.find(cursor.slice(14)) : undefined;
      if (record && indexName(record) === cursor) yield { record, cursor };
    }
  }

  /** Whether this incarnation exists. */
  async has(run: RunKey): Promise<boolean> {
    return (await this.find(run.id))?.config.run.incarnation === run.incarnation;
  }

  /** From then on the run does not exist. A later run with its id is spared. */
  async removeRecord({ config: { run } }: RunRecord): Promise<void> {
    const stored = await this.store.get(`runs/${run.id}`);
    if (stored && (await this.has(run))) await this.store.removeIfHolds(`runs/${run.id}`, stored);
  }

  /** All but the record. Safe to repeat, also once a later run has its id. */
  async removeData(record: RunRecord): Promise<void> {
    await this.store.removeFolder(this.dataOf(record.config.run).root);
    await this.store.remove(`index/${indexName(record)}`);
  }
}
