import type { ToolResult } from '../protocol.js';

export function success(...parts: ToolResult['parts']): ToolResult {
  return { parts };
}

export const RUNNER_LOST = failure(
  'The runner was lost during this call. The workspace is being restored; check what it holds.',
);

export function failure(...parts: ToolResult['parts']): ToolResult {
  return { parts, isError: true };
}
