// The schemas of inputs that several tools take.
import { z } from 'zod';
import { MAX_TIMEOUT_SECONDS } from '../contract/constants.js';
import { withoutNul } from '../contract/fields.js';

export const taskName = z.string().min(1).max(64);
export const newTaskName = taskName.regex(/^(?!bg_\d+$)/, 'must not look like a task id');
export const taskId = taskName.describe('A task id such as bg_0001, or a task name.');
export const seconds = z.number().positive().max(MAX_TIMEOUT_SECONDS);
export const filePath = withoutNul.min(1).max(4096).describe('Absolute, or from the workspace root.');
export const folderPath = withoutNul.max(4096).optional().describe('A folder or file. Default: the workspace.');
export const glob = withoutNul.max(500).optional().describe('Such as *.ts, or src/**/*.{ts,tsx}.');

export const PATH_ALIASES = { file_path: 'path', filePath: 'path', filename: 'path', file: 'path' };
export const FOLDER_ALIASES = { ...PATH_ALIASES, directory: 'path', dir: 'path', include: 'glob' };
export const TASK_ALIASES = { id: 'task_id', taskId: 'task_id', task: 'task_id', name: 'task_id' };
/** Other agents' tools count `timeout` in milliseconds. */
export const TIMEOUT_HINTS = {
  timeout: 'write timeout_seconds, in seconds',
  timeout_ms: 'write timeout_seconds, in seconds',
};
