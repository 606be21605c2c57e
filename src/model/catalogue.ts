// What is known about models: prices and context windows.
import type { Usage as ServiceUsage } from '@anthropic-ai/sdk/resources/messages';
import { calcPrice } from '@pydantic/genai-prices';
import type { Usage } from '../contract/responses.js';

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export type Prices = Record<string, Price>;

const COMMON_WINDOWS = { small: 200_000, large: 1_000_000 };
const FROM_ANTHROPIC = { providerId: 'anthropic' };

function costOf(model: string, prices: Prices, tokens: Omit<Usage, 'costUsd'>): number | null {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = tokens;
  const own = Object.hasOwn(prices, model) ? prices[model] : undefined;
  if (own) {
    return (
      (inputTokens * own.input +
        outputTokens * own.output +
        cacheReadTokens * own.cacheRead +
        cacheWriteTokens * own.cacheWrite) /
      1e6
    );
  }
  // The package counts cached tokens as part of the input; the Messages API does not.
  const usage = {
    input_tokens: inputTokens + cacheReadTokens + cacheWriteTokens,
    cache_read_tokens: cacheReadTokens,
    cache_write_tokens: cacheWriteTokens,
    output_tokens: outputTokens,
  };
  return calcPrice(usage, model, FROM_ANTHROPIC)?.total_price ?? null;
}

export function usageOf(model: string, prices: Prices, usage: Partial<ServiceUsage>): Usage {
  const tokens = {
    inputTokens: usage.input_tokens ?? 0,
    outputTokens: usage.output_tokens ?? 0,
    cacheReadTokens: usage.cache_read_input_tokens ?? 0,
    cacheWriteTokens: usage.cache_creation_input_tokens ?? 0,
  };
  return { ...tokens, costUsd: costOf(model, prices, tokens) };
}

export function hasPrice(model: string, prices: Prices): boolean {
  return usageOf(model, prices, {}).costUsd !== null;
}

/** An unknown model is taken to have the small window, until it has held more than that. */
export function contextWindowOf(model: string, tokensHeld: number): number {
  const { small, large } = COMMON_WINDOWS;
  return calcPrice({}, model, FROM_ANTHROPIC)?.model.context_window ?? (tokensHeld > small ? large : small);
}
