// Prices and windows: from the operator, our own table or the price package, in that order.
import type { Usage as ServiceUsage } from '@anthropic-ai/sdk/resources/messages';
import { calcPrice } from '@pydantic/genai-prices';
import type { Usage } from '../contract/responses.js';
import { knownModel, type Price } from './known-models.js';

export type Prices = Record<string, Price>;

const FROM_ANTHROPIC = { providerId: 'anthropic' };

/** `forAnHour` is a part of `cacheWriteTokens`. */
function costOf(model: string, prices: Prices, tokens: Omit<Usage, 'costUsd'>, forAnHour: number): number | null {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = tokens;
  const own = Object.hasOwn(prices, model) ? prices[model] : knownModel(model).price;
  if (own) {
    return (
      (inputTokens * own.input +
        outputTokens * own.output +
        cacheReadTokens * own.cacheRead +
        (cacheWriteTokens - forAnHour) * own.cacheWrite +
        forAnHour * (own.cacheWrite1h ?? 2 * own.input)) /
      1e6
    );
  }
  // The package counts cached tokens as part of the input; the Messages API does not.
  const usage = {
    input_tokens: inputTokens + cacheReadTokens + cacheWriteTokens,
    cache_read_tokens: cacheReadTokens,
    cache_write_tokens: cacheWriteTokens,
    cache_write_1h_tokens: forAnHour,
    output_tokens: outputTokens,
  };
  return calcPrice(usage, model, FROM_ANTHROPIC)?.total_price ?? null;
}

/** Where the server does not say how long its writes last, they are taken to last as long as was asked. */
export function usageOf(model: string, prices: Prices, usage: Partial<ServiceUsage>, askedForAnHour = false): Usage {
  const tokens = {
    inputTokens: usage.input_tokens ?? 0,
    outputTokens: usage.output_tokens ?? 0,
    cacheReadTokens: usage.cache_read_input_tokens ?? 0,
    cacheWriteTokens: usage.cache_creation_input_tokens ?? 0,
  };
  const forAnHour = usage.cache_creation?.ephemeral_1h_input_tokens ?? (askedForAnHour ? tokens.cacheWriteTokens : 0);
  return { ...tokens, costUsd: costOf(model, prices, tokens, Math.min(forAnHour, tokens.cacheWriteTokens)) };
}

export function hasPrice(model: string, prices: Prices): boolean {
  return usageOf(model, prices, {}).costUsd !== null;
}

export function listedWindowOf(model: string): number | undefined {
  return knownModel(model).contextTokens ?? calcPrice({}, model, FROM_ANTHROPIC)?.model.context_window;
}
