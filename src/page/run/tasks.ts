import type { Task } from '../../client/index.js';
import { preview } from '../../support/text.js';
import { linkTo } from '../route.js';

export function titleOf({ name, kind, command }: Task, max = 80): string {
  return name ?? (kind === 'question' ? 'question' : preview(command, max));
}

export const linkToTask = (run: string, { id }: Task): string => linkTo({ run, view: 'timeline', task: id });
