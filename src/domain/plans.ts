// A tool call, validated and reduced to what the workflow decides on. Plans enter Temporal's history, so they are small.

/** What a call can do. `none`: it touches nothing but the run's own tasks. */
export type Effect = 'none' | 'read' | 'write' | 'execute';

/** The runner calls the tool's `execute`. */
export interface CallPlan {
  shape: 'call';
  preview: string;
}

export interface TaskPlan {
  /** Default: a command. */
  kind?: string;
  preview: string;
  timeoutSeconds: number | null;
  name?: string;
  lock?: string;
  priority?: number;
  service?: boolean;
  watchesOutput?: boolean;
  stdin?: boolean;
}

export interface StartPlan extends TaskPlan {
  shape: 'start';
  /** `slow`: known to be slow. `auto`: foreground until it has taken too long. */
  mode: 'background' | 'slow' | 'auto' | 'foreground';
  after?: string[];
}

export type ControlPlan =
  | { shape: 'check'; task?: string; offset?: number }
  | { shape: 'wait'; tasks?: string[]; timeoutSeconds?: number }
  | { shape: 'kill'; task: string }
  | { shape: 'input'; task: string; close?: boolean };

/** The call is not run. `name` is the one that it meant to give a task. */
export interface RejectPlan {
  shape: 'reject';
  error: string;
  name?: string;
}

export type Plan = CallPlan | StartPlan | ControlPlan | RejectPlan;

export type PlannedCall = Plan & {
  tool: string;
  effect: Effect;
  /** Its input is not written as the schema says, but its meaning is plain. */
  isMended?: boolean;
};
