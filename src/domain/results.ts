import type { Ref } from './ids.js';

export interface ToolResult {
  /** Joined by line breaks. */
  parts: (string | { ref: Ref })[];
  isError?: boolean;
}

export function success(...parts: ToolResult['parts']): ToolResult {
  return { parts };
}

export function failure(...parts: ToolResult['parts']): ToolResult {
  return { parts, isError: true };
}

export const CUT_SHORT = failure(
  'The run was stopped, or its runner lost, during this call. It may or may not have taken effect.',
);
