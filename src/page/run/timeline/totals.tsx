import type { VNode } from 'preact';
import { formatSeconds } from '../../../support/durations.js';
import { lengthOf, overlapOf } from './intervals.js';
import type { Span, TaskSpan } from './spans.js';

export function Totals({ spans, tasks }: { spans: Span[]; tasks: TaskSpan[] }): VNode {
  const of = (...kinds: Span['kind'][]): Span[] => spans.filter(({ kind }) => kinds.includes(kind));
  const totals = {
    'Model worked': lengthOf(of('turn')),
    'Tasks ran': lengthOf(tasks),
    'Both at once': overlapOf(of('turn'), tasks),
    'Model waited': lengthOf(of('wait', 'approval', 'call')) - overlapOf(of('wait', 'approval', 'call'), of('turn')),
  };
  return (
    <dl class="totals">
      {Object.entries(totals).map(([name, ms]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{formatSeconds(ms)}</dd>
        </div>
      ))}
    </dl>
  );
}
