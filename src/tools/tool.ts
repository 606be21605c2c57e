import type { ZodType } from 'zod';
import type { Effect, Plan } from '../domain/plans.js';
import type { Change } from '../runner/files/change.js';
import type { Place } from '../runner/files/confined-path.js';

/** A piece of a result. */
export type Part =
  /** What was read or printed. It is masked and kept in the store, whatever its size. */
  | { type: 'text'; text: string }
  /** A short sentence of our own. It travels in Temporal's history. */
  | { type: 'remark'; text: string };

/** The call failed, and the model is told why. Any other error is a fault of the machine, and the call is tried again. */
export class ToolError extends Error {}

export interface ToolContext {
  place: Place;
  /** Changes one file exactly once, however often the call is tried. Returns the change's message. */
  changeFile(plan: () => Promise<Change>): Promise<string>;
}

export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: ZodType<Input>;
  /** Decides which `approvals` guard it, and whether the workspace is saved after it. */
  effect: Effect;
  /** Runs on the worker, as the reply arrives. */
  plan(input: Input): Plan;
  /** For a `call` plan. Runs on the runner, and may be tried again after a crash. */
  execute?(input: Input, context: ToolContext): Promise<Part[]>;
  /** For a `start` plan: the task's `command` in notifications and in the API. Default: the call itself. */
  taskTitle?(input: Input): string;
}

/** Infers the input's type from its schema. */
export function defineTool<Input>(tool: Tool<Input>): Tool<Input> {
  return tool;
}
