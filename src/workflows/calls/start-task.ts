import { isLive } from '../../contract/status.js';
import type { CallRef } from '../../domain/ids.js';
import type { StartPlan } from '../../domain/plans.js';
import { failure, success, type ToolResult } from '../../domain/results.js';
import type { RunContext } from '../run-context.js';
import { needsRunner } from '../tasks/dispatch.js';
import { kindOf, TASK_KINDS } from '../tasks/kinds.js';
import { nameOf, newTask, outcomeOf, outputOf, type TaskRow } from '../tasks/row.js';
import { MAX_LIVE_TASKS } from '../tasks/table.js';
import { withTasks } from './find-tasks.js';

/** What the earlier tasks of one reply mean for the later ones. */
export interface ReplyOrder {
  /** The last task that went to the background unasked. The model expects the next to follow it. */
  moved?: TaskRow;
  /** Names of calls that were denied or invalid. They must not resolve to an older task of that name. */
  unstartedNames: Set<string>;
}

const WILL_NOTIFY = 'You will be notified when it ends; do not poll.';

export async function startTask(
  run: RunContext,
  plan: StartPlan,
  call: CallRef,
  order: ReplyOrder,
): Promise<ToolResult> {
  if (plan.kind && !Object.hasOwn(TASK_KINDS, plan.kind))
    return failure(`Not run: there is no task of the kind ${plan.kind}.`);
  const unstarted = plan.after?.find((name) => name !== plan.name && order.unstartedNames.has(name));
  if (unstarted) return failure(`Not run: it comes after "${unstarted}", which was not started.`);
  if (run.tasks.live.length >= MAX_LIVE_TASKS) return failure(`Not run: ${MAX_LIVE_TASKS} tasks are live already.`);

  return withTasks(run, plan.after ?? [], async (named) => {
    if (plan.name) order.unstartedNames.delete(plan.name);
    const previous = plan.mode === 'background' ? undefined : order.moved;
    const setup = needsRunner(plan) ? run.tasks.live.filter(({ source }) => source === 'setup') : [];
    const dependencies = [...new Set([...named, ...setup, ...(previous ? [previous] : [])])];

    const task = newTask(`${run.snapshot.turn}-${call.index + 1}`, call, plan);
    task.awaited = !previous && (plan.mode === 'auto' || plan.mode === 'foreground');
    run.tasks.add(task, dependencies, { withId: !task.awaited || plan.name !== undefined });

    if (task.awaited) {
      await waitInForeground(run, task, plan.mode === 'foreground');
      if (!isLive(task)) return resultOfTask(task);
      run.tasks.moveToBackground(task);
    }
    if (plan.mode !== 'background') order.moved = task;
    return success(announcement(task, plan));
  });
}

async function waitInForeground(run: RunContext, task: TaskRow, toTheEnd: boolean): Promise<void> {
  const isOver = (): boolean => !isLive(task) || (needsRunner(task) ? run.isDisturbed : run.isStoppedOrInterrupted);
  const { foregroundSeconds } = run.config.tuning;
  run.tasks.schedule();
  if (toTheEnd) await run.until(isOver);
  else if (await run.until(() => isOver() || !!task.dispatched, foregroundSeconds)) {
    await run.until(() => isOver() || !!task.outlasted, kindOf(task).timesForeground ? undefined : foregroundSeconds);
  }
}

function resultOfTask(task: TaskRow): ToolResult {
  const output = outputOf(task);
  if (task.status === 'completed') return success(...(task.output ? output : ['(no output)']));
  return failure(...output, `[${outcomeOf(task)}]`);
}

function announcement(task: TaskRow, { mode }: StartPlan): string {
  if (!isLive(task)) return `${nameOf(task)} was not started. Its notification follows.`;
  if (task.dispatched) return `Still running, now in the background as ${nameOf(task)}. ${WILL_NOTIFY}`;
  const where = task.waitingFor.length > 0 ? `is queued after ${task.after?.join(', ')}` : 'goes to the background';
  const why = mode === 'slow' ? ', as it is known to be slow' : '';
  if (!task.service) return `Task ${nameOf(task)} ${where}${why}. ${WILL_NOTIFY}`;
  return `Service ${nameOf(task)} ${where}. You will be notified ${task.watch ? 'when it is ready, or ' : ''}if it exits.`;
}
