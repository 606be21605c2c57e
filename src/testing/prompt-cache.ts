// The service's prompt cache, as its documentation describes it.
import { createHash } from 'node:crypto';
import type { CacheControlEphemeral, MessageCreateParams, Usage } from '@anthropic-ai/sdk/resources/messages';
import { weighedLength } from './image-rules.js';
import { blocksOf } from './model-request.js';
import type { StreamedReply } from './replies.js';

export const CHARACTERS_PER_TOKEN = 4;
const MAX_BREAKPOINTS = 4;
/** Counting the breakpoint's own. */
const LOOKBACK_BLOCKS = 20;
/** It differs by model. */
const MIN_CACHED_TOKENS = 1024;
const SECONDS = { '5m': 300, '1h': 3600 };

export type InputUsage = Pick<Usage, 'input_tokens'> &
  Partial<Pick<Usage, 'cache_read_input_tokens' | 'cache_creation_input_tokens' | 'cache_creation'>>;

export interface Breakpoint {
  position: number;
  seconds: number;
}

interface Block {
  type?: string | null;
  cache_control?: CacheControlEphemeral | null;
}

/** In the order in which the model reads them. A change of a block's `place` loses the cache from there on. */
function blocksInOrder({
  tools = [],
  system,
  messages = [],
  ...body
}: MessageCreateParams): { block: Block; place: unknown }[] {
  const systemBlocks = typeof system === 'string' ? [{ type: 'text', text: system }] : (system ?? []);
  return [
    ...[...tools, ...systemBlocks].map((block) => ({ block, place: body.model })),
    ...messages.flatMap((message) =>
      blocksOf(message).map((block) => ({ block, place: [message.role, body.thinking?.type, body.output_config] })),
    ),
  ];
}

/** Takes the marks off the blocks: they move from one request to the next, and are no part of the conversation. */
export function takeBreakpoints(body: MessageCreateParams): Breakpoint[] {
  const blocks = blocksInOrder(body);
  const breakpoints = blocks.flatMap(({ block }, position) => {
    const control = block.cache_control ?? (position === blocks.length - 1 ? body.cache_control : undefined);
    if (block.cache_control && block.type === 'thinking') throw new Error('a thinking block cannot be a breakpoint');
    delete block.cache_control;
    return control ? { position, seconds: SECONDS[control.ttl ?? '5m'] } : [];
  });
  if (breakpoints.length > MAX_BREAKPOINTS) throw new Error(`more than ${MAX_BREAKPOINTS} cache breakpoints`);
  if (breakpoints.some(({ seconds }, index) => seconds > (breakpoints[index - 1]?.seconds ?? seconds)))
    throw new Error('a 1h cache breakpoint must not follow a 5m one');
  return breakpoints;
}

function written(forMinutes: number, forAnHour: number): Pick<Usage, 'cache_creation_input_tokens' | 'cache_creation'> {
  return {
    cache_creation_input_tokens: forMinutes + forAnHour,
    cache_creation: { ephemeral_5m_input_tokens: forMinutes, ephemeral_1h_input_tokens: forAnHour },
  };
}

/** Writes that a script gives are for five minutes. */
export function uncached(tokens: number, given: StreamedReply['usage']): InputUsage {
  return { input_tokens: tokens, ...written(given?.cache_creation_input_tokens ?? 0, 0) };
}

function prefixesOf(body: MessageCreateParams): { key: string; tokens: number }[] {
  const hash = createHash('sha256');
  let tokens = 0;
  return blocksInOrder(body).map(({ block, place }) => {
    tokens += Math.ceil(weighedLength(block, CHARACTERS_PER_TOKEN) / CHARACTERS_PER_TOKEN);
    const key = hash
      .update(JSON.stringify([place, block]))
      .copy()
      .digest('base64');
    return { key, tokens };
  });
}

export class PromptCache {
  /** In seconds. */
  now = 0;
  readonly #entries = new Map<string, { seconds: number; usedAt: number }>();

  advance(seconds: number): void {
    this.now += seconds;
  }

  /** An entry is written only at a breakpoint, and lives from the start of the last request that used it. */
  use(body: MessageCreateParams, all: Breakpoint[], startedAt: number): InputUsage {
    const prefixes = prefixesOf(body);
    const tokensAt = (position: number): number => prefixes[position]?.tokens ?? 0;
    const breakpoints = all.filter(({ position }) => tokensAt(position) >= MIN_CACHED_TOKENS);
    const isInSight = (at: number): boolean =>
      breakpoints.some(({ position }) => at <= position && position - at < LOOKBACK_BLOCKS);
    const hit = prefixes.findLastIndex(({ key }, at) => {
      const entry = isInSight(at) ? this.#entries.get(key) : undefined;
      if (!entry || startedAt >= entry.usedAt + entry.seconds) return false;
      entry.usedAt = startedAt;
      return true;
    });
    const writes = breakpoints.filter(({ position }) => position > hit);
    for (const { position, seconds } of writes)
      this.#entries.set(prefixes[position]?.key ?? '', { seconds, usedAt: startedAt });

    const read = tokensAt(hit);
    const throughHour = tokensAt(writes.findLast(({ seconds }) => seconds === SECONDS['1h'])?.position ?? hit);
    const throughAll = tokensAt(writes.at(-1)?.position ?? hit);
    return {
      input_tokens: tokensAt(prefixes.length - 1) - throughAll,
      cache_read_input_tokens: read,
      ...written(throughAll - throughHour, throughHour - read),
    };
  }
}
