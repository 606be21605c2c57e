// The one place that renders what tasks tell the model.

import { element } from '../domain/elements.js';
import { EXCERPT_BYTES, type Notification } from '../domain/tasks.js';
import type { RunStore } from '../store/run-store.js';
import { clip, endOf } from '../support/text.js';
import { readTaskTitle } from '../tools/stored-calls.js';

const SUMMARY_CHARACTERS = 500;
const FAILURE_SUMMARY_CHARACTERS = 6000;
/** A cut that saves less than its mark takes is not made. */
const MARK_CHARACTERS = 130;
const COMMAND_CHARACTERS = 500;
/** For one message: all its summaries, all the outputs that are shown whole, and all its commands. */
const SUMMARIES_BUDGET = 16_000;
const OUTPUTS_BUDGET = 64_000;
const COMMANDS_BUDGET = 8000;

/** The most that each may have, so that all fit: those that need less leave the rest to the others. */
function fairShare(needs: number[], budget: number): number {
  let left = budget;
  for (const [index, need] of needs.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (needs.length - index));
    if (need > share) return share;
    left -= need;
  }
  return budget;
}

function wantedLength({ task, showsAllOutput }: Notification, text: string): number {
  if (showsAllOutput) return text.length;
  const isWell = task.status === 'completed' || task.status === 'running';
  const length = isWell ? SUMMARY_CHARACTERS : FAILURE_SUMMARY_CHARACTERS;
  return text.length > length + MARK_CHARACTERS ? length : text.length;
}

function summaryOf({ task, outputBytes }: Notification, text: string, length: number): string {
  const howToRead = `check_background reads ${task.id} from an offset, from its end, or by a pattern`;
  if (text.length <= length) return (outputBytes ?? 0) > EXCERPT_BYTES ? `${text}\n[${howToRead}]` : text;
  const end = endOf(text, length);
  // From the start of a line, unless that would leave little.
  const shown = end.replace(new RegExp(`^.{0,${length >> 2}}\\n`), '');
  return `[… only the last ${shown.length} characters of ${outputBytes ? `${outputBytes} bytes` : text.length}; ${howToRead} …]\n${shown}`;
}

export async function renderNotifications(data: RunStore, all: Notification[]): Promise<string[]> {
  const read: { notification: Notification; text: string; wanted: number }[] = [];
  for (const notification of all) {
    const text = notification.output ? (await data.getText(notification.output)).trimEnd() : '';
    read.push({ notification, text, wanted: wantedLength(notification, text) });
  }
  const needs = (isWhole: boolean): number[] =>
    read.filter(({ notification }) => !!notification.showsAllOutput === isWhole).map(({ wanted }) => wanted);
  const [summaryShare, outputShare] = [
    fairShare(needs(false), SUMMARIES_BUDGET),
    fairShare(needs(true), OUTPUTS_BUDGET),
  ];
  const commandLength = Math.max(40, Math.min(COMMAND_CHARACTERS, Math.floor(COMMANDS_BUDGET / all.length)));

  const rendered: string[] = [];
  for (const { notification, text, wanted } of read) {
    const { task, edited, showsAllOutput } = notification;
    const length = Math.min(wanted, showsAllOutput ? outputShare : summaryShare);
    const elements = [
      element('task_id', task.id ?? ''),
      element('status', task.status),
      task.exitCode !== undefined && element('exit_code', String(task.exitCode)),
      element('command', clip(await readTaskTitle(data, task.source), commandLength)),
      element('summary', summaryOf(notification, text, length) || (task.reason ?? '')),
      task.name && element('name', task.name),
      task.reason && element('reason', task.reason),
      edited && element('edited_since_start', edited.join('\n')),
    ];
    rendered.push(`<task_notification>\n  ${elements.filter(Boolean).join('\n  ')}\n</task_notification>`);
  }
  return rendered;
}
