import stripAnsi from 'strip-ansi';
import type { Task, Usage } from '../contract/responses.js';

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
