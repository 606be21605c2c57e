import type { VNode } from 'preact';
import type { Run } from '../../../client/index.js';
import { formatSeconds } from '../../../support/durations.js';
import { formatCost, formatCount, tokensOf } from '../../format.js';
import { Pairs } from './pairs.js';

function Gauge({ used, limit, format }: { used: number; limit?: number; format(amount: number): string }): VNode {
  return (
    <span class="row spread">
      <span>
        {format(used)} <span class="muted">{limit ? `of ${format(limit)}` : '· no limit'}</span>
      </span>
      {limit && <meter value={used} max={limit} high={0.8 * limit} aria-label="Share of the limit" />}
    </span>
  );
}

export function UsageView({ run: { usage, limits, turns } }: { run: Run }): VNode {
  const { costUsd, inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  const { maxCostUsd, maxTokens, maxTurns, maxSeconds, maxParallelTasks, maxAgents } = limits;
  return (
    <Pairs
      title="Usage and limits"
      pairs={{
        Cost:
          costUsd === null ? (
            'The model has no known price'
          ) : (
            <Gauge used={costUsd} limit={maxCostUsd} format={formatCost} />
          ),
        Tokens: <Gauge used={tokensOf(usage)} limit={maxTokens} format={formatCount} />,
        'Of those': `${formatCount(inputTokens)} in, ${formatCount(outputTokens)} out, ${formatCount(cacheReadTokens)} read from the cache, ${formatCount(cacheWriteTokens)} written to it`,
        Turns: (
          <>
            {turns} <span class="muted">· at most {maxTurns} for each message</span>
          </>
        ),
        Time: maxSeconds && `At most ${formatSeconds(maxSeconds * 1000)} for each message`,
        Tasks: `At most ${maxParallelTasks} at once`,
        'Sub-agents': maxAgents && `At most ${maxAgents}`,
      }}
    />
  );
}
