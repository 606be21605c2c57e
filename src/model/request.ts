// The one place that builds requests. Each is the previous request plus a suffix, which keeps the
// prompt cache warm and thinking blocks valid.
import type { MessageCreateParamsNonStreaming, MessageParam } from '@anthropic-ai/sdk/resources/messages';
import type { Prefix, RunSpec } from '../store/run-store.js';

export function buildRequest(
  spec: RunSpec,
  { system, tools }: Prefix,
  messages: MessageParam[],
  maxTokens: number,
): MessageCreateParamsNonStreaming {
  return {
    model: spec.model,
    max_tokens: maxTokens,
    cache_control: { type: 'ephemeral' },
    ...(spec.effort && { output_config: { effort: spec.effort } }),
    ...(tools.length > 0 && { tools }),
    system,
    messages,
  };
}
