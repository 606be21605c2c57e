// The schemas of inputs that several tools take.
import { z } from 'zod';
import { MAX_TIMEOUT_SECONDS } from '../contract/constants.js';
import { withoutNul } from '../contract/requests.js';

export const taskName = z.string().min(1).max(64);
export const taskId = taskName.describe('A task id such as bg_0001, or a task name.');
export const seconds = z.number().positive().max(MAX_TIMEOUT_SECONDS);
export const filePath = withoutNul.min(1).max(4096).describe('Relative to the workspace root.');
