// What the run spent its time on, from its events.
import type { DurableEvent, Task } from '../../../client/index.js';
import { subjectOf } from '../../parts/call-input.js';

export interface Interval {
  start: number;
  end: number;
}

export interface Span extends Interval {
  /** A `wait` is for tasks, and an `approval` for a person. */
  kind: 'turn' | 'call' | 'wait' | 'approval';
  label: string;
  /** What fits in its bar. */
  mark?: string;
  /** Of a wait: the task whose news ended it. */
  endedBy?: string;
}

export interface TaskSpan extends Interval {
  task: Task;
  /** Before `start` where it waited for other tasks, a lock or a place. */
  queuedAt: number;
  /** Also beyond what the timeline shows. */
  tookMs: number;
}

const timeOf = (time?: string | null): number | undefined => (time ? Date.parse(time) : undefined);

/** What has not ended reaches to `now`. */
export function spansOf(events: DurableEvent[], now: number): Span[] {
  const spans: Span[] = [];
  const open = new Map<string, Span>();
  let lastNews: string | undefined;
  for (const event of events) {
    const at = Date.parse(event.at);
    const end = (key: string): void => {
      const span = open.get(key);
      if (span) span.end = at;
      open.delete(key);
    };
    const begin = (key: string, about: Omit<Span, keyof Interval>): void => {
      const span = { ...about, start: at, end: now };
      end(key);
      open.set(key, span);
      spans.push(span);
    };
    switch (event.type) {
      case 'model.started':
        begin('turn', { kind: 'turn', label: `Turn ${event.turn}`, mark: String(event.turn) });
        break;
      case 'model.reply':
      case 'model.retry':
      case 'model.interrupted':
        end('turn');
        break;
      case 'tool.call':
        begin('call', { kind: 'call', label: `${event.tool} ${subjectOf(event.input)}` });
        break;
      case 'tool.result':
        end('call');
        break;
      case 'approval.requested':
        begin(event.approval.id, { kind: 'approval', label: `Waited for approval of ${event.approval.tool}` });
        break;
      case 'approval.resolved': {
        // The call itself begins only now, unless the approval was a sub-agent's.
        const call = event.approvalId.includes(':') ? undefined : open.get('call');
        if (call) call.start = at;
        end(event.approvalId);
        break;
      }
      case 'task.matched':
      case 'task.ended':
        lastNews = event.task.id;
        break;
      case 'user.message':
        lastNews = undefined;
        break;
      case 'run.status': {
        const wait = open.get('wait');
        if (wait) wait.endedBy = lastNews;
        lastNews = undefined;
        if (event.status === 'waiting') begin('wait', { kind: 'wait', label: 'Waited for tasks' });
        else end('wait');
        break;
      }
      case 'run.ended':
        for (const key of open.keys()) end(key);
    }
  }
  return spans;
}

/** The tasks that were live within `whole`, cut to it. */
export function taskSpansOf(tasks: Iterable<Task>, events: DurableEvent[], whole: Interval): TaskSpan[] {
  const queued = new Map(events.flatMap((event) => (event.type === 'task.queued' ? [[event.task.id, event.at]] : [])));
  const within = (time: number): number => Math.min(whole.end, Math.max(whole.start, time));
  return [...tasks].flatMap((task) => {
    const end = timeOf(task.endedAt) ?? whole.end;
    const start = timeOf(task.startedAt) ?? end;
    const queuedAt = Math.min(start, timeOf(queued.get(task.id)) ?? start);
    if (end < whole.start || queuedAt > whole.end) return [];
    return { task, start: within(start), end: within(end), queuedAt: within(queuedAt), tookMs: end - start };
  });
}
