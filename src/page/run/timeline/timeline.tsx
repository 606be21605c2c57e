import type { VNode } from 'preact';
import type { Task } from '../../../client/index.js';
import { formatSeconds } from '../../../support/durations.js';
import { Bar } from './bar.js';
import { Handovers } from './handovers.js';
import { scaleOf } from './scale.js';
import type { Interval, Span, TaskSpan } from './spans.js';
import { TaskLane } from './task-lane.js';

interface Props {
  runId: string;
  whole: Interval;
  spans: Span[];
  tasks: TaskSpan[];
  shown?: Task;
}

const LANES: [name: string, kinds: Span['kind'][]][] = [
  ['Model', ['wait', 'turn']],
  ['Tool calls', ['call', 'approval']],
];

/** These run on while nothing is being done. */
const isIdle = ({ task }: TaskSpan): boolean => task.service || ['question', 'timer', 'tool'].includes(task.kind);
const formatTick = (ms: number): string => formatSeconds(ms).replace(/\.0| 0 \w+$/, '');

export function Timeline({ runId, whole, spans, tasks, shown }: Props): VNode {
  const approvals = spans.filter(({ kind }) => kind === 'approval');
  // A call that still waits for its approval has not begun.
  const drawn = spans.filter(
    ({ kind, start }) => kind !== 'call' || !approvals.some((each) => each.start === start && each.end > start),
  );
  const work = drawn.filter(({ kind }) => kind === 'turn' || kind === 'call');
  const scale = scaleOf(whole, [...work, ...tasks.filter((each) => !isIdle(each))]);
  return (
    <figure class="timeline card" aria-label="Model turns and tasks over time">
      <div class="lanes">
        <div class="plot" aria-hidden="true">
          {scale.ticks.map((ms) => (
            <span key={ms} class="tick" style={{ left: `${scale.percentOf(whole.start + ms)}%` }}>
              <span>{formatTick(ms)}</span>
            </span>
          ))}
          {scale.cuts.map((cut) => (
            <Bar key={cut.start} {...cut} scale={scale} look="cut" label="Shortened: nothing was being done" />
          ))}
        </div>
        {LANES.map(([name, kinds]) => (
          <div key={name} class="lane">
            <b>{name}</b>
            <span class="track">
              {drawn
                .filter(({ kind }) => kinds.includes(kind))
                .map((span) => (
                  <Bar {...span} scale={scale} look={span.kind} />
                ))}
            </span>
          </div>
        ))}
        {tasks.map((span) => (
          <TaskLane key={span.task.id} runId={runId} span={span} scale={scale} isShown={span.task.id === shown?.id} />
        ))}
        <Handovers spans={spans} tasks={tasks} firstTaskLane={LANES.length} scale={scale} />
      </div>
      <figcaption class="row wraps muted">
        <span class="key turn">Turn</span>
        <span class="key call">Tool call</span>
        <span class="key task">Task</span>
        <span class="key wait">Waiting</span>
        {approvals.length > 0 && <span class="key approval">For approval</span>}
        <span class="key handover">Ended a wait</span>
        {scale.cuts.length > 0 && <span class="key cut">Idle, shortened</span>}
      </figcaption>
    </figure>
  );
}
