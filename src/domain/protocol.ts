// What crosses between the workflow and the rest: its input, its signals, and what they carry.
// All of it enters Temporal's history, so anything that can be large is a `Ref` into the store.
import type { Decision, Limits } from '../contract/requests.js';
import type { RunError, RunStatus, TaskStatus, Usage, Verification } from '../contract/responses.js';

export const WORKFLOW_TYPE = 'agentRun';
export const SAVE_WORKFLOW_TYPE = 'saveWorkspaceNow';

/** The hash of a blob in the run's part of the store. */
export type Ref = string;

/** The incarnation is random, so a run that reuses a deleted run's id shares nothing with it. */
export interface RunKey {
  id: string;
  incarnation: string;
}

/** Where the run's workspace is. Each move to a runner of a pool starts a new epoch; a lone runner has none. */
export interface Placement {
  queue: string;
  epoch?: number;
}

export interface RunConfig {
  /** Its start, for people: the input is the first thing that Temporal UI shows. */
  prompt?: string;
  run: RunKey;
  /** Where any runner may take the run up. */
  placementQueue: string;
  limits: Limits;
  approvals: 'none' | 'commands' | 'all';
  setup?: { preview: string };
  verify?: { preview: string; maxAttempts: number };
  hasWebhook: boolean;
  tuning: Tuning;
}

/** The operator's settings that the workflow needs. As its input, they stay the same on replay. */
export interface Tuning {
  foregroundSeconds: number;
  readySeconds: number;
  outageSeconds: number;
  maxHistoryEvents?: number;
}

/** The `index`th tool call of the stored reply. */
export interface CallRef {
  reply: Ref;
  index: number;
}

export type CommandSource = CallRef | 'setup' | 'verify';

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

export interface ToolResult {
  /** Joined by line breaks. */
  parts: (string | { ref: Ref })[];
  isError?: boolean;
}

/** A task as the journal records it. */
export interface TaskRecord {
  /** Names the command's folder on the runner. */
  key: string;
  id: string | null;
  name?: string;
  source: CommandSource;
  preview: string;
  status: TaskStatus;
  exitCode?: number;
  reason?: string;
  after?: string[];
  lock?: string;
  service?: boolean;
  startedAt?: number;
  endedAt?: number;
}

/** Something about a task that the model has not been told. */
export interface Notification {
  task: TaskRecord;
  output?: Ref;
  /** The files that the file tools changed while it ran. */
  edited?: string[];
}

export interface UserMessage {
  /** Counts up from 1, which is the prompt. */
  seq: number;
  preview: string;
  interrupt?: boolean;
  limits?: Limits;
}

/** The next user message, in the order in which the model reads it. */
export interface TurnInput {
  results?: ToolResult[];
  notifications?: Notification[];
  notes?: string[];
  messages?: number[];
}

export interface Ending {
  status: Exclude<TaskStatus, 'queued' | 'running'>;
  exitCode?: number;
  reason?: string;
  startedAt?: number;
  endedAt: number;
  output?: Ref;
  lastOutput?: string;
}

export interface TaskSignal {
  incarnation: string;
  key: string;
  /** For people who read the history. */
  task: string;
}

export interface Signals {
  userMessage: UserMessage;
  /** Stops the run as it stood at that message; a later one continues it. */
  cancel: { throughMessage: number };
  approval: { id: string } & Decision;
  killTask: { id: string };
  /** The runner that held the run in that epoch is gone, or has let go of it. */
  runnerLost: { incarnation: string; epoch: number };
  taskEnded: TaskSignal & Ending;
  taskMatched: TaskSignal & { output: Ref };
  /** Sent only by a full runner: the task waits there, and later that it has started. */
  taskAdmission: TaskSignal & { started: boolean };
}

/** The run's public state, and all that a new execution needs to carry it on. */
export interface Snapshot {
  status: RunStatus;
  error?: RunError;
  /** The transcript's last entry. */
  head?: Ref;
  /** The last reply that had text. */
  lastText?: Ref;
  turn: number;
  taskCount: number;
  usage: Usage;
  contextFull?: boolean;
  limits: Limits;
  /** The last message that reached the workflow, that is in the transcript, and that an ending dealt with. */
  messagesReceived: number;
  messagesInTranscript: number;
  messagesSettled: number;
  setupStarted?: boolean;
  approval?: { id: string; call: CallRef };
  verification?: Verification;
  /** What the model had not been told when the run ended. */
  untold?: TurnInput;
}

export type JournalEvent =
  | { type: 'run.status'; status: RunStatus }
  | { type: 'run.ended'; status: RunStatus; lastText?: Ref; error?: RunError; usage: Usage }
  | { type: 'user.message'; seq: number }
  | { type: 'model.started' | 'model.interrupted'; turn: number }
  | { type: 'model.reply'; turn: number; reply: Ref }
  | { type: 'model.retry'; turn: number; attempt: number; reason: string; delaySeconds: number }
  | { type: 'context.compacted' | 'runner.lost' }
  | { type: 'tool.call'; call: CallRef }
  | { type: 'tool.result'; call: CallRef; result: ToolResult }
  | { type: 'task.queued' | 'task.started' | 'task.matched' | 'task.ended'; task: TaskRecord }
  | { type: 'approval.requested'; id: string; call: CallRef }
  | { type: 'approval.resolved'; id: string; outcome: 'approved' | 'denied' | 'withdrawn' }
  | { type: 'verification.updated'; verification: Verification };

/** Immutable and numbered by the workflow, so writing one twice changes nothing. */
export interface Batch {
  seq: number;
  at: number;
  firstEventId: number;
  events: JournalEvent[];
  snapshot: Snapshot;
}

export const NO_USAGE: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  costUsd: null,
};
export const DEFAULT_LIMITS = { maxTurns: 500, maxParallelTasks: 16 };
