import type { ToolResult } from '../../domain/protocol.js';

export function success(...parts: ToolResult['parts']): ToolResult {
  return { parts };
}

export const CUT_SHORT = failure(
  'The run was stopped, or its runner lost, during this call. It may or may not have taken effect.',
);

export function failure(...parts: ToolResult['parts']): ToolResult {
  return { parts, isError: true };
}
