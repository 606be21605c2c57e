import type { VNode } from 'preact';
import { formatSeconds } from '../../../support/durations.js';
import { STATUSES } from '../../parts/status.js';
import { linkToTask, titleOf } from '../tasks.js';
import { Bar } from './bar.js';
import type { Scale } from './scale.js';
import type { TaskSpan } from './spans.js';

interface Props {
  runId: string;
  span: TaskSpan;
  scale: Scale;
  isShown: boolean;
}

export function TaskLane({ runId, span: { task, queuedAt, start, end, tookMs }, scale, isShown }: Props): VNode {
  const { words, tone } =
    STATUSES[task.kind === 'question' && task.status === 'running' ? 'needs_answer' : task.status];
  const waitedFor = [...task.after, ...(task.lock ? [`the lock ${task.lock}`] : [])].join(', ') || 'its turn';
  return (
    <a class="lane" href={linkToTask(runId, task)} aria-current={isShown}>
      <span class="row">
        <span class={`dot ${tone}`} role="img" aria-label={words} />
        <span class="clipped mono" title={task.command}>
          {titleOf(task)}
        </span>
      </span>
      <span class="track">
        {queuedAt < start && (
          <Bar start={queuedAt} end={start} scale={scale} look="wait" label={`Waited for ${waitedFor}`} />
        )}
        {task.startedAt && (
          <Bar start={start} end={end} scale={scale} look={`task ${tone}`} label={words} mark={formatSeconds(tookMs)} />
        )}
      </span>
    </a>
  );
}
