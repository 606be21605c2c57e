/** The hash of a blob in the run's part of the store. */
export type Ref = string;

/** The incarnation is random, so a run that reuses a deleted run's id shares nothing with it. */
export interface RunKey {
  id: string;
  incarnation: string;
}

/** The `index`th tool call of the stored reply. */
export interface CallRef {
  reply: Ref;
  index: number;
}

export function slugOf({ id, incarnation }: RunKey): string {
  return `${id}.${incarnation}`;
}

export function runKeyOf(slug: string): RunKey | undefined {
  const [, id, incarnation] = /^(.+)\.([0-9a-f]{16})$/.exec(slug) ?? [];
  return id && incarnation ? { id, incarnation } : undefined;
}
