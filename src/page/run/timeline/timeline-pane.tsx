import type { VNode } from 'preact';
import { hasEnded, isLive, type Run } from '../../../client/index.js';
import { useNow } from '../../hooks/use-now.js';
import { Empty } from '../../parts/empty.js';
import { Form } from '../../parts/form.js';
import { hasEarlier, type RunLog } from '../run-log.js';
import { spansOf, taskSpansOf } from './spans.js';
import { TaskPanel } from './task-panel.js';
import { Timeline } from './timeline.js';
import { Totals } from './totals.js';

const TICK_MS = 500;

interface Props {
  run: Run;
  log: RunLog;
  taskId?: string;
  loadEarlier(): Promise<void>;
}

export function TimelinePane({ run, log, taskId, loadEarlier }: Props): VNode {
  const clock = useNow(hasEnded(run) ? undefined : TICK_MS);
  const [first, last] = [log.events[0], log.events.at(-1)];
  if (!first || !last) return <Empty title="Nothing has happened yet">The run waits for a worker to take it up.</Empty>;

  // This computer's clock may be behind the server's.
  const now = Math.max(Date.parse(last.at), hasEnded(run) ? 0 : clock);
  const spans = spansOf(log.events, now);
  const tasks = taskSpansOf(log.tasks.values(), log.events, now);
  // The oldest live one, so that a new task does not slip under a finger on its way to Kill.
  const shown = log.tasks.get(taskId ?? '') ?? (tasks.find(({ task }) => isLive(task)) ?? tasks.at(-1))?.task;
  return (
    <div class="stack">
      <Totals spans={spans} tasks={tasks} />
      <Timeline
        runId={run.id}
        whole={{ start: Date.parse(first.at), end: now }}
        spans={spans}
        tasks={tasks}
        shown={shown}
      />
      {hasEarlier(log) && (
        <Form onSubmit={loadEarlier}>
          <div class="row spread muted">
            This is the run from turn {spans.find(({ mark }) => mark)?.mark ?? run.turns} on.
            <button type="submit">Go further back</button>
          </div>
        </Form>
      )}
      {shown ? (
        <TaskPanel key={shown.id} runId={run.id} task={shown} tasks={log.tasks} />
      ) : (
        <p class="muted">A slow command, a timer, a question or a sub-agent gets a row of its own here.</p>
      )}
    </div>
  );
}
