export interface BashPlan {
  tool: 'bash';
  preview: string;
  /** `slow`: known to be slow. `auto`: foreground until it has taken too long. */
  mode: 'background' | 'slow' | 'auto' | 'foreground';
  timeoutSeconds: number | null;
  name?: string;
  after?: string[];
  lock?: string;
  priority?: number;
  service?: boolean;
  watchesOutput?: boolean;
  stdin?: boolean;
}

export type FileTool = 'read_file' | 'write_file' | 'edit_file';

/** A validated tool call, reduced to what the workflow decides on. */
export type CallPlan =
  | BashPlan
  | { tool: 'check_background'; task?: string; offset?: number }
  | { tool: 'wait_background'; tasks?: string[]; timeoutSeconds?: number }
  | { tool: 'kill_background'; task: string }
  | { tool: 'write_stdin'; task: string; close?: boolean }
  | { tool: FileTool; preview: string }
  | { tool: 'invalid'; error: string; name?: string };
