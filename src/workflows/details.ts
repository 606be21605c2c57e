import { isLive } from '../contract/status.js';
import type { RunConfig } from '../domain/run-config.js';
import { outcomeOf } from '../domain/tasks.js';
import { escapeMarkdown } from '../support/text.js';
import type { RunState } from './state.js';
import { nameOf, type TaskRow } from './tasks/row.js';

const MAX_ROWS = 25;

function row(task: TaskRow): string {
  const waits = [
    task.after?.length && `after ${task.after.join(', ')}`,
    task.lock && `lock ${task.lock}`,
    task.service && 'service',
  ];
  const cells = [nameOf(task), outcomeOf(task), task.preview, waits.filter(Boolean).join('; ')];
  return `| ${cells.map((cell) => escapeMarkdown(cell.replace(/\s+/g, ' '))).join(' | ')} |`;
}

/** The run at a glance, as Markdown for "Current Details" in Temporal UI. Unlike the summary, it survives continue-as-new. */
export function renderDetails({ prompt = '' }: RunConfig, { snapshot, tasks }: RunState): string {
  const listed = tasks.filter((task) => task.id);
  const live = listed.filter(isLive);
  const shown = [...live, ...listed.filter((task) => !isLive(task)).reverse()].slice(0, MAX_ROWS);
  const headline = `**${escapeMarkdown(snapshot.status)}**: ${live.length} of ${snapshot.taskCount} tasks live`;
  const remark = snapshot.error?.message ?? (snapshot.approval && `Waiting for a decision on ${snapshot.approval.id}`);
  const table = ['| Task | Status | Command | Plan |', '|---|---|---|---|', ...shown.map(row)].join('\n');
  return [escapeMarkdown(prompt), headline, escapeMarkdown(remark ?? ''), shown.length > 0 && table]
    .filter(Boolean)
    .join('\n\n');
}
