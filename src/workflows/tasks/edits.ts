// Which files have changed under a task, so that a result of old code is not taken for one of the new.

import { isLive } from '../../contract/status.js';
import type { RunState } from '../state.js';
import type { TaskRow } from './row.js';

const MAX_EDITED_CHARACTERS = 800;
const MORE_EDITS = '(and more)';
const LISTS_DEPENDENCIES =
  /(^|\/)(package\.json|\.(npm|yarn)rc.*|.*[.-]lock.*|pnpm-workspace\.yaml|(requirements|constraints).*\.(txt|in)|pyproject\.toml|setup\.(py|cfg)|environment\.ya?ml|go\.(mod|sum)|Gemfile|.*\.gemspec|composer\.json|mix\.exs|.*\.[cf]sproj)$/;

/** The tasks that ran, and whose ending the model has not read yet. */
export function undeliveredEndings({ tasks, inbox }: RunState): TaskRow[] {
  const keys = new Set(inbox.notices.map(({ task }) => task.key));
  return tasks.filter((task) => keys.has(task.key) && !isLive(task) && task.startedAt !== undefined);
}

export function addEdit({ inbox }: RunState, task: TaskRow, path: string): void {
  if (task.onlyInstalls && !LISTS_DEPENDENCIES.test(path)) return;
  task.edited ??= [];
  const entry = task.edited.join().length + path.length < MAX_EDITED_CHARACTERS ? path : MORE_EDITS;
  if (!task.edited.includes(path) && !task.edited.includes(entry)) task.edited.push(entry);
  for (const notice of inbox.notices)
    if (notice.task.key === task.key && !isLive(notice.task)) notice.edited = task.edited;
}

/** For a task that starts or ends. Only the runner knows what a command changed, and it is asked only where that can matter. */
export function noteOverlaps(state: RunState, task: TaskRow, usesFiles: (task: TaskRow) => boolean): void {
  const running = state.tasks.filter((other) => other !== task && other.status === 'running');
  if (usesFiles(task) && running.some(({ mayEdit }) => mayEdit)) task.mayBeStale = true;
  if (task.mayEdit)
    for (const other of [...running, ...undeliveredEndings(state)].filter(usesFiles)) other.mayBeStale = true;
}
