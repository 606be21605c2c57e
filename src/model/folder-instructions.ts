import { posix } from 'node:path';
import { element } from '../domain/elements.js';
import type { TurnInput } from '../domain/journal.js';
import type { StoredInstructions } from '../domain/results.js';
import type { RunStore } from '../store/run-store.js';
import type { Entry } from '../store/transcript.js';

/** Once in a context, and so again after a summary has taken their place. */
export function unseenInstructions(
  earlier: Entry[],
  { results = [], notifications = [] }: TurnInput,
): StoredInstructions[] {
  const byPath = new Map(
    [...results, ...notifications].flatMap(({ instructions = [] }) => instructions).map((each) => [each.path, each]),
  );
  return [...byPath.values()].filter(({ path }) => !earlier.some(({ instructions }) => instructions?.includes(path)));
}

export async function renderInstructions(data: RunStore, { path, ref }: StoredInstructions): Promise<string> {
  return element(
    'agent_note',
    `The project's instructions for work in ${posix.dirname(path)}/, from ${path}:\n${await data.getText(ref)}`,
  );
}
