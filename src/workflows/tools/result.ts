import type { ToolResult } from '../protocol.js';

export function success(...parts: ToolResult['parts']): ToolResult {
  return { parts };
}

export function failure(...parts: ToolResult['parts']): ToolResult {
  return { parts, isError: true };
}
