import type { ListOptions, MeanwhileClient, Run, RunStatus } from '../../client/index.js';
import { needsPerson } from '../parts/status.js';
import type { Filter } from './filters.js';

export interface Runs {
  needing: Run[];
  others: Run[];
  hasMore: boolean;
}

/** The newest `limit` runs, and older ones that need a person. A run with a question comes to be `waiting`. */
export async function loadRuns(client: MeanwhileClient, { status, metadata }: Filter, limit: number): Promise<Runs> {
  const [, key, value = ''] = /^([^=]+)=(.*)$/.exec(metadata ?? '') ?? [];
  const query: ListOptions = { limit, status: status as RunStatus | undefined, metadata: key ? { [key]: value } : {} };
  const { data: newest, nextCursor: cursor } = await client.listRuns(query);
  const held: RunStatus[] = cursor && !status ? ['needs_approval', 'waiting'] : [];
  const older = await Promise.all(
    held.map((status) => client.listRuns({ ...query, status, cursor: cursor ?? undefined })),
  );
  // One that changes its status between those requests is in both.
  const all = new Map([...newest, ...older.flatMap(({ data }) => data)].map((run) => [run.id, run]));
  return {
    needing: [...all.values()].filter(needsPerson),
    others: newest.filter((run) => !needsPerson(run)),
    hasMore: cursor !== null,
  };
}
