// The one place that builds requests. Each is the previous request plus a suffix, which keeps the
// prompt cache warm and thinking blocks valid.
import type {
  ContentBlockParam,
  MessageCreateParamsNonStreaming,
  MessageParam,
  Tool as ToolDefinition,
} from '@anthropic-ai/sdk/resources/messages';
import { z } from 'zod';
import type { Prefix, RunSpec, RunStore } from '../store/run-store.js';
import type { Entry } from '../store/transcript.js';
import { TOOLS } from '../tools/index.js';
import { systemPrompt } from './system-prompt.js';

function toolDefinitions(): ToolDefinition[] {
  return TOOLS.map(({ name, description, input }) => {
    // Bounds and patterns are checked when a call arrives; in the schema they would only cost tokens.
    const override = ({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void => {
      for (const noise of ['pattern', 'minLength', 'maxLength', 'maximum', 'maxItems']) delete jsonSchema[noise];
    };
    const { $schema: _, ...input_schema } = z.toJSONSchema(input, { override });
    return { name, description, input_schema: input_schema as ToolDefinition.InputSchema };
  });
}

/** Fixed at the run's first model call, so that a deploy that rewords it changes no live run. */
export async function loadPrefix(data: RunStore, spec: RunSpec, isFirstTurn: boolean): Promise<Prefix> {
  const stored = await data.find('prefix');
  if (stored) return stored;
  if (isFirstTurn) {
    const origin = await data.find('origin');
    await data.create('prefix', { system: systemPrompt(origin?.instructions, spec.system), tools: toolDefinitions() });
  }
  return data.read('prefix');
}

/** The service refuses blank text, an empty message, and a message that ends in thinking. */
function sendable({ content }: Entry): ContentBlockParam[] {
  const blocks = content.filter((block) => block.type !== 'text' || block.text.trim() !== '');
  return blocks.slice(0, blocks.findLastIndex(({ type }) => type !== 'thinking' && type !== 'redacted_thinking') + 1);
}

export type SentMessage = MessageParam & { content: ContentBlockParam[] };

/** Goes on from `earlier`, which it leaves as it is, so that a step converts only what is new. */
export function toMessages(entries: Entry[], earlier: SentMessage[] = []): SentMessage[] {
  const messages = earlier.slice();
  for (const entry of entries) {
    const content = sendable(entry);
    const last = messages.at(-1);
    if (last?.role === entry.role) messages[messages.length - 1] = { ...last, content: [...last.content, ...content] };
    else if (content.length > 0) messages.push({ role: entry.role, content });
  }
  return messages;
}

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
