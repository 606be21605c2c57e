import type { VNode } from 'preact';
import type { Scale } from './scale.js';
import type { Span, TaskSpan } from './spans.js';

const MODEL_LANE = 0;

interface Props {
  spans: Span[];
  tasks: TaskSpan[];
  firstTaskLane: number;
  scale: Scale;
}

/** An arrow from each task to what had been waiting for it: the model, or another task. */
export function Handovers({ spans, tasks, firstTaskLane, scale }: Props): VNode {
  const lanes = new Map(tasks.map(({ task }, index) => [task.id, firstTaskLane + index]));
  const toModel = spans.map(({ endedBy = '', end }) => ({ from: lanes.get(endedBy), to: MODEL_LANE, at: end }));
  const toTasks = tasks.flatMap(({ task, queuedAt }, index) =>
    tasks
      .filter((other) => task.after.includes(other.task.id) && other.task.endedAt && other.end > queuedAt)
      .map((other) => ({ from: lanes.get(other.task.id), to: firstTaskLane + index, at: other.end })),
  );
  return (
    <div class="plot" aria-hidden="true">
      {[...toModel, ...toTasks].map(
        ({ from, to, at }) =>
          from !== undefined && (
            <span
              class={to < from ? 'handover up' : 'handover down'}
              style={{ left: `${scale.percentOf(at)}%`, '--top': Math.min(from, to), '--lanes': Math.abs(from - to) }}
            />
          ),
      )}
    </div>
  );
}
