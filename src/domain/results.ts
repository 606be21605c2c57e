import type { Ref } from './ids.js';

/** Short words of ours, or text in the store. */
export type StoredPart = string | { ref: Ref };

/** A subfolder's `AGENTS.md` or `CLAUDE.md`. */
export interface StoredInstructions {
  path: string;
  ref: Ref;
}

export interface ToolResult {
  /** Joined by line breaks. */
  parts: StoredPart[];
  isError?: boolean;
  /** Of the subfolders that the call worked in. */
  instructions?: StoredInstructions[];
}

export function success(...parts: StoredPart[]): ToolResult {
  return { parts };
}

export function failure(...parts: StoredPart[]): ToolResult {
  return { parts, isError: true };
}

export const CUT_SHORT = failure(
  'The run was stopped, or its runner lost, during this call. It may or may not have taken effect.',
);
