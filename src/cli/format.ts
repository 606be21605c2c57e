import stripAnsi from 'strip-ansi';
import type { Push, Run, Task, Usage } from '../contract/responses.js';
import { preview } from '../support/text.js';

const AGE_UNITS = Object.entries({ d: 86_400, h: 3600, m: 60 });

/** Text from a model or a command must not be able to drive the terminal. */
export function printable(text: string): string {
  return stripAnsi(text).replace(/[^\P{Cc}\n\t]/gu, '');
}

/** For what a person must judge: nothing is dropped, and whatever would not show is written out. */
export function exactly(text: string): string {
  return text.replace(/[^\P{C}\n\t]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function columns(rows: string[][]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export function formatSeconds(ms: number): string {
  const seconds = Math.max(0, ms) / 1000;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function formatUsage({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, costUsd }: Usage): string {
  const cost = costUsd === null ? '' : `; $${costUsd.toFixed(4)}`;
  return `tokens: ${inputTokens} in, ${outputTokens} out, ${cacheReadTokens} cache read, ${cacheWriteTokens} cache write${cost}`;
}

export function taskLabel({ id, name }: Task): string {
  return name ? `${id} (${name})` : id;
}

export function formatOutcome({ status, exitCode, reason, startedAt, endedAt }: Task): string {
  const took = startedAt && endedAt && formatSeconds(Date.parse(endedAt) - Date.parse(startedAt));
  return [status, exitCode !== null && `exit ${exitCode}`, took, reason].filter(Boolean).join(', ');
}

export function formatPush({ branch, commit }: Push): string {
  return `${branch} at ${commit.slice(0, 12)}`;
}

function formatAge(since: string): string {
  const seconds = Math.max(0, Date.now() - Date.parse(since)) / 1000;
  const [unit, size] = AGE_UNITS.find(([, size]) => seconds >= size) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** A program gets one line for each run. A terminal is narrow, so there an error has a line of its own. */
export function formatRuns(runs: Run[], { isForTerminal }: { isForTerminal: boolean }): string {
  const errors = runs.map(({ error }) => (error ? preview(`${error.code}: ${error.message}`) : ''));
  const rows = runs.map(({ id, status, createdAt, usage: { costUsd }, summary }, index) => [
    id,
    status,
    createdAt.replace(/\.\d+/, ''),
    formatAge(createdAt),
    costUsd === null ? '-' : `$${costUsd.toFixed(4)}`,
    preview(summary, 60),
    errors[index] ?? '',
  ]);
  const table = [['RUN', 'STATUS', 'CREATED', 'AGE', 'COST', 'PROMPT', 'ERROR'], ...rows];
  if (!isForTerminal) return columns(table);
  const lines = columns(table.map((row) => row.slice(0, -1).toSpliced(2, 1))).split('\n');
  return lines.map((line, index) => (errors[index - 1] ? `${line}\n  ${errors[index - 1]}` : line)).join('\n');
}
