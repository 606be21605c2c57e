import type { ContentBlockParam, MessageCreateParams, MessageParam } from '@anthropic-ai/sdk/resources/messages';
import { ELEMENTS, withTagsRestored } from '../domain/elements.js';

export interface SeenResult {
  id: string;
  text: string;
  isError: boolean;
}

/** The elements of a `<task_notification>`, unescaped. */
export type SeenNotification = Record<string, string>;

/** A user message, taken apart. */
export interface UserTurn {
  results: SeenResult[];
  notifications: SeenNotification[];
  /** The other text blocks: the user's messages, and the agent's notes. */
  texts: string[];
}

/** A request, with its last user message taken apart. */
export interface ModelRequest extends UserTurn {
  body: MessageCreateParams;
  /** The first text of the conversation. */
  prompt: string;
  /** How many replies it holds. A retried request has the same number. */
  turn: number;
  /** It asks for a summary, and so offers no tools. */
  isCompaction: boolean;
  /** When its first byte arrived, by `performance.now()`. */
  receivedAt: number;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

export function blocksOf(message: MessageParam | undefined): ContentBlockParam[] {
  return typeof message?.content === 'string' ? [{ type: 'text', text: message.content }] : (message?.content ?? []);
}

const textsOf = (blocks: ContentBlockParam[]): string[] =>
  blocks.flatMap((block) => (block.type === 'text' ? [block.text] : []));
const isNotification = (text: string): boolean => text.startsWith('<task_notification>');

const INNER_ELEMENT = new RegExp(
  `<(${ELEMENTS.filter((name) => name !== 'task_notification').join('|')})>(.*?)</\\1>`,
  'gs',
);

function parseNotification(xml: string): SeenNotification {
  return Object.fromEntries(
    [...xml.matchAll(INNER_ELEMENT)].map(([, name, value = '']) => [name, withTagsRestored(value)]),
  );
}

export function readUserTurn(blocks: ContentBlockParam[]): UserTurn {
  return {
    results: blocks.flatMap((block) =>
      block.type === 'tool_result'
        ? [{ id: block.tool_use_id, text: String(block.content), isError: !!block.is_error }]
        : [],
    ),
    notifications: textsOf(blocks).filter(isNotification).map(parseNotification),
    texts: textsOf(blocks).filter((text) => !isNotification(text)),
  };
}

export function describeRequest(body: MessageCreateParams, receivedAt: number, signal: AbortSignal): ModelRequest {
  const last = body.messages.at(-1);
  const blocks = last?.role === 'user' ? blocksOf(last) : [];
  return {
    body,
    prompt: textsOf(blocksOf(body.messages[0])).findLast((text) => !text.startsWith('<agent_note>')) ?? '',
    turn: body.messages.filter(({ role }) => role === 'assistant').length,
    isCompaction: !body.tools,
    ...readUserTurn(blocks),
    receivedAt,
    signal,
  };
}
