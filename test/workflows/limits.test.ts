import { describe, expect, test } from 'vitest';
import { isAlive } from '../../src/support/processes.js';
import { bash, gate, say, useApp } from '../support/harness.js';

const app = useApp({
  MEANWHILE_PRICES: JSON.stringify({ priced: { input: 1, output: 10, cacheRead: 0.1, cacheWrite: 2 } }),
});
const background = (command) => bash(command, { run_in_background: true });

describe('limits', () => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 100,
    cache_read_input_tokens: 10_000,
    cache_creation_input_tokens: 500,
  };

  test.each([
    ['max_turns', { maxTurns: 2 }, { maxTurns: 9 }],
    ['max_tokens', { maxTokens: 20_000 }, { maxTokens: 90_000 }],
    ['max_cost_usd', { maxCostUsd: 0.005 }, { maxCostUsd: 1 }],
  ])('%s ends the run and its processes, and higher limits continue it', async (code, limits, higher) => {
    const slow = gate();
    let shell;
    const second = async () => {
      shell = await slow.reached();
      return { content: [bash('true')], usage };
    };
    const run = await app.start([{ content: [background(slow.wait)], usage }, second, 'Done.'], {
      model: 'priced',
      limits,
    });
    expect((await run.failsWith(code)).usage).toEqual({
      inputTokens: 2000,
      outputTokens: 200,
      cacheReadTokens: 20_000,
      cacheWriteTokens: 1000,
      costUsd: 0.008,
    });
    expect(isAlive(shell)).toBe(false);
    await run.say('Go on.', { limits: higher });
    expect((await run.completes()).limits).toMatchObject(higher);
  });

  test('tokens count over the whole run, so a message alone does not continue it', async () => {
    const run = await app.start([{ content: [bash('true')], usage }], { limits: { maxTokens: 1 } });
    await run.failsWith('max_tokens');
    await run.say('Please.');
    await run.failsWith('max_tokens');
    await expect(run.say('x', { limits: { maxCostUsd: 1 } })).rejects.toMatchObject({ status: 400 });
  });

  test('maxSeconds ends a run that is only waiting, and counts afresh for a message', async () => {
    const run = await app.start(({ turn }) => (turn === 0 ? [background('sleep 300')] : 'Waiting.'), {
      limits: { maxSeconds: 4 },
    });
    await run.failsWith('max_seconds');
    expect(await run.statuses()).toEqual(['killed']);
    await run.say('Go on.', { limits: { maxSeconds: 600 } });
    await run.completes();
  });

  test('a model that the price package knows is priced from it', async () => {
    const run = await app.start([{ content: [say('Done.')], usage }], { model: 'claude-sonnet-4-6' });
    expect((await run.completes()).usage.costUsd).toBeCloseTo(
      (1000 * 3 + 100 * 15 + 10_000 * 0.3 + 500 * 3.75) / 1e6,
      9,
    );
  });
});
