// The one place that renders what tasks tell the model.

import { element } from '../domain/elements.js';
import type { Notification } from '../domain/tasks.js';
import type { RunStore } from '../store/run-store.js';
import { clip, endOf } from '../support/text.js';
import { readTaskTitle } from '../tools/stored-calls.js';

const SUMMARY_CHARACTERS = 500;
const FAILURE_SUMMARY_CHARACTERS = 2000;
const COMMAND_CHARACTERS = 500;
/** For all the summaries of one message, and for all its commands. */
const SUMMARIES_BUDGET = 16_000;
const COMMANDS_BUDGET = 8000;

function wantedSummary({ task, output }: Notification): number {
  if (!output) return 0;
  return task.status === 'completed' || task.status === 'running' ? SUMMARY_CHARACTERS : FAILURE_SUMMARY_CHARACTERS;
}

export async function renderNotifications(data: RunStore, all: Notification[]): Promise<string[]> {
  const share = Math.min(1, SUMMARIES_BUDGET / all.reduce((sum, each) => sum + wantedSummary(each), 0));
  const commandLength = Math.max(40, Math.min(COMMAND_CHARACTERS, Math.floor(COMMANDS_BUDGET / all.length)));
  const rendered: string[] = [];
  for (const notification of all) {
    const { task, output, edited } = notification;
    const command = await readTaskTitle(data, task.source);
    const text = output ? (await data.getText(output)).trimEnd() : '';
    const elements = [
      element('task_id', task.id ?? ''),
      element('status', task.status),
      task.exitCode !== undefined && element('exit_code', String(task.exitCode)),
      element('command', clip(command, commandLength)),
      element('summary', endOf(text, Math.floor(wantedSummary(notification) * share)) || (task.reason ?? '')),
      task.name && element('name', task.name),
      task.reason && element('reason', task.reason),
      edited && element('edited_since_start', edited.join('\n')),
    ];
    rendered.push(`<task_notification>\n  ${elements.filter(Boolean).join('\n  ')}\n</task_notification>`);
  }
  return rendered;
}
