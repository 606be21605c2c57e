import type { VNode } from 'preact';
import { formatSeconds } from '../../../support/durations.js';
import type { Scale } from './scale.js';
import type { Interval } from './spans.js';

const LEAST_PERCENT_PER_CHARACTER = 2;

interface Props extends Interval {
  scale: Scale;
  look: string;
  label: string;
  mark?: string;
}

export function Bar({ start, end, scale, look, label, mark = '' }: Props): VNode {
  const left = scale.percentOf(start);
  const width = scale.percentOf(end) - left;
  return (
    <span
      class={`bar ${look}`}
      style={{ left: `${left}%`, width: `${width}%` }}
      title={`${label}, ${formatSeconds(end - start)}`}
    >
      {width >= (mark.length + 1) * LEAST_PERCENT_PER_CHARACTER && mark}
    </span>
  );
}
