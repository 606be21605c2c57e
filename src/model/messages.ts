// Turns transcript entries into the messages of a request.
import type { ContentBlockParam, MessageParam } from '@anthropic-ai/sdk/resources/messages';
import type { Entry } from '../store/transcript.js';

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
