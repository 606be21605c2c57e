// What a conversation has told the model so far. A recording and its rerun are read alike, and then compared.

import type { TaskStatus } from '../../contract/responses.js';
import { isLive } from '../../contract/status.js';
import { findTool } from '../../tools/index.js';
import { readInput } from '../../tools/read-input.js';
import type { UserTurn } from '../model-request.js';

export interface Call {
  /** Its place in the recording. Task ids will not do: a command gets one only if it is slow that day. */
  key: string;
  name: string;
  input: Record<string, unknown>;
}

export interface KnownTask {
  /** Absent where it ended in the foreground. */
  id?: string;
  status: TaskStatus;
  /** A notification came while it ran, for its `notify_on`. */
  hasNotified?: boolean;
  isService?: boolean;
  /** Then its success wakes nobody. */
  hasDependants?: boolean;
}

export interface Knowledge {
  /** By the key of the call that started each. */
  tasks: Record<string, KnownTask>;
  messages: number;
  failedVerifications: number;
}

const ANNOUNCEMENT =
  /^(?:Still running, now in the background as |Task |Service )?(bg_\d+)\b.*(?:You will be notified .*|Its notification follows\.)(?:\n|$)/;
const STATUS_LINE = /^(bg_\d+)(?: \(.*?\))?: (queued|running|completed|failed|timeout|killed|skipped|lost)\b/;
const SETUP_NOTE = /^<agent_note>The setup command is running as (bg_\d+)/;

export const noKnowledge = (): Knowledge => ({ tasks: {}, messages: 0, failedVerifications: 0 });

export const isAnnouncement = (text: string): boolean => ANNOUNCEMENT.test(text);

/** A tool that is not built in is the caller's or an MCP server's, and each call of those is a task. */
export function startsTask({ name }: Call): boolean {
  const tool = findTool(name);
  return tool ? tool.taskTitle !== undefined : name !== 'submit_result';
}

export function asksForBackground({ name, input }: Call): boolean {
  const tool = findTool(name);
  const read = tool && readInput(tool, input);
  const plan = read && 'input' in read ? tool.plan(read.input) : undefined;
  return plan?.shape === 'start' && plan.mode === 'background';
}

export function keyOfTask({ tasks }: Knowledge, id: unknown): string | undefined {
  return id === undefined ? undefined : Object.keys(tasks).find((key) => tasks[key]?.id === id);
}

function update(known: Knowledge, id: string | undefined, news: Partial<KnownTask>): void {
  const task = known.tasks[keyOfTask(known, id) ?? ''];
  if (task && isLive(task)) Object.assign(task, news);
}

function hearStart(known: Knowledge, call: Call, text: string, isError: boolean): void {
  const id = isError ? undefined : ANNOUNCEMENT.exec(text)?.[1];
  if (id) {
    known.tasks[call.key] = { id, status: 'running', isService: call.input.service === true };
    const dependencies = /is queued after ((?:bg_\d+(?:, )?)+)/.exec(text)?.[1]?.split(', ') ?? [];
    for (const dependency of dependencies) update(known, dependency, { hasDependants: true });
  } else if (!asksForBackground(call)) known.tasks[call.key] = { status: isError ? 'failed' : 'completed' };
}

/** An ending that the model reads in a result brings no notification. */
export function hearStatusLines(known: Knowledge, lines: string[]): void {
  for (const line of lines) {
    const [, id, status] = STATUS_LINE.exec(line) ?? [];
    if (id) update(known, id, { status: status as TaskStatus });
  }
}

/** Adds what a user turn says. `calls` are those of the reply before it. */
export function hear(known: Knowledge, calls: Call[], { results, notifications, texts }: UserTurn): void {
  for (const text of texts) {
    const setup = SETUP_NOTE.exec(text)?.[1];
    if (setup) known.tasks.setup = { id: setup, status: 'running' };
    if (!text.startsWith('<agent_note>')) known.messages++;
  }
  for (const [index, { text, isError }] of results.entries()) {
    const call = calls[index];
    if (call && startsTask(call)) hearStart(known, call, text, isError);
    // Below the first line of a result for one task comes that task's own output.
    else if (call?.name.endsWith('_background'))
      hearStatusLines(known, text.split('\n', call.input.task_id ? 1 : undefined));
  }
  for (const { task_id: id, name, status } of notifications) {
    if (name === 'verify' && !keyOfTask(known, id)) known.failedVerifications += status === 'killed' ? 0 : 1;
    else update(known, id, status === 'running' ? { hasNotified: true } : { status: status as TaskStatus });
  }
}
