// Sends a scripted reply as the service's events.
import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { MessageCreateParams } from '@anthropic-ai/sdk/resources/messages';
import { pause } from '../support/repeat.js';
import type { ModelRequest } from './model-request.js';
import { CHARACTERS_PER_TOKEN, type InputUsage } from './prompt-cache.js';
import type { ReplyBlock, StreamedReply } from './replies.js';
import { signThinking } from './request-rules.js';

const PING_MS = 100;

function halves(whole: string): string[] {
  const middle = whole.indexOf(' ', whole.length / 2);
  return middle < 0 ? [whole] : [whole.slice(0, middle), whole.slice(middle)];
}

const words = (whole: string): string[] => whole.split(/(?= )/);

function eventsOfBlock(
  block: ReplyBlock,
  body: MessageCreateParams,
  split: (text: string) => string[],
): { start: object; deltas: object[] } {
  switch (block.type) {
    case 'text':
      return {
        start: { type: 'text', text: '' },
        deltas: split(block.text).map((part) => ({ type: 'text_delta', text: part })),
      };
    case 'thinking': {
      const { display } = (body.thinking ?? {}) as { display?: string };
      const thinking = display === 'updates' && !block.isUpdate ? '' : block.thinking;
      const signature = signThinking(body, body.messages.length, thinking);
      const deltas = [
        { type: 'thinking_delta', thinking },
        { type: 'signature_delta', signature },
      ];
      return { start: { type: 'thinking', thinking: '', signature: '' }, deltas };
    }
    case 'tool_use': {
      const start = {
        type: 'tool_use',
        id: block.id ?? `toolu_${randomUUID().slice(0, 8)}`,
        name: block.name,
        input: {},
      };
      const json = block.partialJson ?? JSON.stringify(block.input);
      return { start, deltas: halves(json).map((part) => ({ type: 'input_json_delta', partial_json: part })) };
    }
  }
}

export async function streamReply(
  response: ServerResponse,
  reply: StreamedReply,
  request: ModelRequest,
  input: InputUsage,
): Promise<void> {
  const { content, msPerWord, hold, holdsLastBlock, breakWith } = reply;
  const send = (type: string, fields: object = {}): boolean =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const usage = {
    ...input,
    output_tokens: Math.ceil(JSON.stringify(content).length / CHARACTERS_PER_TOKEN),
    ...reply.usage,
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const message = {
    id: `msg_${randomUUID()}`,
    type: 'message',
    role: 'assistant',
    model: request.body.model,
    content: [],
    stop_reason: null,
  };
  send('message_start', { message: { ...message, usage: { ...usage, output_tokens: 1 } } });
  for (const [index, block] of content.entries()) {
    const { start, deltas } = eventsOfBlock(block, request.body, msPerWord ? words : halves);
    send('content_block_start', { index, content_block: start });
    for (const delta of deltas) {
      if (msPerWord) await pause(msPerWord, request.signal);
      send('content_block_delta', { index, delta });
    }
    if (!holdsLastBlock || index < content.length - 1) send('content_block_stop', { index });
  }
  if (hold && !request.signal.aborted) {
    const pings = setInterval(() => send('ping'), PING_MS);
    await Promise.race([hold, new Promise((resolve) => response.once('close', resolve))]).finally(() =>
      clearInterval(pings),
    );
  }
  if (breakWith === 'disconnect') return void response.write('', () => response.destroy());
  if (breakWith) send('error', { error: { type: breakWith.error, message: 'Scripted failure' } });
  else {
    if (holdsLastBlock) send('content_block_stop', { index: content.length - 1 });
    const stop_reason = reply.stopReason ?? (content.some(({ type }) => type === 'tool_use') ? 'tool_use' : 'end_turn');
    send('message_delta', {
      delta: { stop_reason, stop_sequence: null, stop_details: reply.stopDetails },
      usage: { output_tokens: usage.output_tokens },
    });
    send('message_stop');
  }
  response.end();
}
