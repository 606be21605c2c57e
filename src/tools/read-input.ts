// Reads a call's input. What has one plain meaning is taken as meant; the rest gets an error that says what to write.
import { z } from 'zod';
import { describeIssues } from '../contract/issues.js';
import type { Tool } from './tool.js';

/** Remarks on a call that other agents' tools take. They change nothing. */
const IGNORED = ['description', 'explanation', 'reason', 'justification'];

export type ReadInput<Input> = { input: Input } | { error: string };

/** A value that was quoted as a whole, or one item in place of a list. */
function mended(value: unknown, field: z.ZodType): unknown {
  if (typeof value !== 'string' || field.safeParse(value).success) return value;
  const candidates: unknown[] = [[value]];
  try {
    candidates.unshift(JSON.parse(value));
  } catch {
    // It is not quoted JSON.
  }
  return candidates.find((candidate) => field.safeParse(candidate).success) ?? value;
}

export function readInput<Input>(tool: Tool<Input>, given: unknown): ReadInput<Input> {
  const fields: Record<string, z.ZodType> = tool.input instanceof z.ZodObject ? tool.input.shape : {};
  const [aliases, hints] = [tool.aliases, tool.hints].map((names) => new Map(Object.entries(names ?? {})));
  const isObject = typeof given === 'object' && given !== null && !Array.isArray(given);
  const values = new Map<string, unknown>();
  for (const [key, value] of isObject ? Object.entries(given) : []) {
    const name = aliases?.get(key) ?? key;
    const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if ((value === null && !field?.safeParse(null).success) || (!field && IGNORED.includes(name))) continue;
    if (hints?.has(key)) return { error: `unknown field ${key}: ${hints.get(key)}` };
    if (values.has(name) && values.get(name) !== value) return { error: `${name} is given twice, under two names` };
    values.set(name, field ? mended(value, field) : value);
  }
  const parsed = tool.input.safeParse(isObject && !tool.shownSchema ? Object.fromEntries(values) : given);
  if (parsed.success) return { input: parsed.data };
  const hasUnknown = parsed.error.issues.some(({ code }) => code === 'unrecognized_keys');
  return {
    error: describeIssues(parsed.error) + (hasUnknown ? `. The fields are ${Object.keys(fields).join(', ')}.` : ''),
  };
}
