// What the Messages API refuses, so that a test against the scripted server means something.
import { createHash } from 'node:crypto';
import type { MessageCreateParams, MessageParam, Tool, ToolUnion } from '@anthropic-ai/sdk/resources/messages';
import { blocksOf } from './model-request.js';

const FIELDS =
  'model max_tokens messages system tools tool_choice stream cache_control output_config thinking metadata stop_sequences'.split(
    ' ',
  );

/** Signs a thinking block together with all that came before its message. */
export function signThinking(body: MessageCreateParams, messageCount: number, thinking: string): string {
  const prefix = [body.system, body.tools, body.messages.slice(0, messageCount), thinking];
  return createHash('sha256').update(JSON.stringify(prefix)).digest('base64');
}

/** By the two marks that are met most. */
function isOfOlderDraft({ items, required, properties }: Record<string, unknown>): boolean {
  const inner = [items, ...Object.values(properties ?? {})].filter((each) => typeof each === 'object' && each !== null);
  return Array.isArray(items) || typeof required === 'boolean' || inner.some(isOfOlderDraft);
}

function* toolFaults({ name, input_schema: schema }: Tool, all: ToolUnion[]): Generator<string> {
  if (!/^[\w-]{1,64}$/.test(name)) yield 'name: must match ^[a-zA-Z0-9_-]{1,64}$';
  if (all.filter((tool) => 'name' in tool && tool.name === name).length > 1) yield 'tool names must be unique';
  if (schema.type !== 'object') yield "input_schema.type: must be 'object'";
  if (schema.anyOf || schema.oneOf || schema.allOf) yield 'input_schema: no oneOf, allOf or anyOf at the top level';
  if (Object.keys(schema.properties ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key)))
    yield 'input_schema.properties: keys must match ^[a-zA-Z0-9_.-]{1,64}$';
  if (isOfOlderDraft(schema)) yield 'input_schema: must match JSON Schema draft 2020-12';
}

function* messageFaults(body: MessageCreateParams, message: MessageParam, index: number): Generator<string> {
  const blocks = blocksOf(message);
  const previous = body.messages[index - 1];
  if (blocks.length === 0) yield 'content must not be empty';
  if (message.role === (previous?.role ?? 'assistant')) yield 'roles must alternate, starting with user';
  if (blocks.at(-1)?.type === 'thinking') yield 'the final block of a message cannot be thinking';

  for (const block of blocks) {
    if (block.type === 'text' && !block.text.trim()) yield 'text content blocks must contain non-whitespace text';
    if (block.type === 'tool_result' && block.is_error && !block.content)
      yield 'content cannot be empty if is_error is true';
    if (block.type === 'thinking' && block.signature !== signThinking(body, index, block.thinking)) {
      yield 'invalid signature in thinking block: it or its prefix was changed';
    }
  }
  const asked = blocksOf(previous).flatMap((block) => (block.type === 'tool_use' ? [block.id] : []));
  const answered = blocks.flatMap((block) => (block.type === 'tool_result' ? [block.tool_use_id] : []));
  if (asked.toSorted().join() !== answered.toSorted().join())
    yield `tool_use ids [${asked}] were answered by tool_result ids [${answered}]`;
  if (blocks.slice(0, answered.length).some(({ type }) => type !== 'tool_result'))
    yield 'tool_result blocks must come first';
  if (index === body.messages.length - 1 && blocks.some(({ type }) => type === 'tool_use'))
    yield 'tool_use without a tool_result';
}

export function* requestFaults(body: MessageCreateParams, raw: string): Generator<string> {
  // JSON.stringify escapes a surrogate only when it stands alone.
  if (/\\ud[89a-f]/i.test(raw) && /(?<!\\)(\\\\)*\\ud[89a-f]/i.test(raw)) yield 'the body has a lone surrogate';
  for (const field of Object.keys(body)) if (!FIELDS.includes(field)) yield `${field}: extra inputs are not permitted`;
  if (!body.model || !body.max_tokens || !body.messages?.length)
    return yield 'model, max_tokens and messages are required';
  if (body.tool_choice?.type === 'any' || body.tool_choice?.type === 'tool')
    yield 'tool_choice: a tool cannot be forced';
  for (const tool of body.tools ?? [])
    if ('input_schema' in tool)
      for (const fault of toolFaults(tool, body.tools ?? [])) yield `tools.${tool.name}: ${fault}`;
  for (const [index, message] of body.messages.entries()) {
    for (const fault of messageFaults(body, message, index)) yield `messages.${index}: ${fault}`;
  }
}
