import { randomUUID } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { MessageCreateParams } from '@anthropic-ai/sdk/resources/messages';
import { listen } from '../server/listen.js';
import { messageOf } from '../support/errors.js';
import { checkRequestImages, weighedLength } from './image-rules.js';
import { describeRequest, type ModelRequest } from './model-request.js';
import type { ErrorReply, ReplyBlock, ScriptedReply, StreamedReply } from './replies.js';
import { requestFaults, signThinking } from './request-rules.js';

const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
const API_KEY = 'scripted-model-key';
const PING_MS = 100;
const CHARACTERS_PER_TOKEN = 4;

export type Script = (request: ModelRequest) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModelOptions {
  /** A longer request is answered with "prompt is too long". A token is four characters. */
  contextTokens?: number;
}

export interface ScriptedModel {
  url: string;
  /** Points Meanwhile at this server. */
  env: { ANTHROPIC_BASE_URL: string; ANTHROPIC_API_KEY: string };
  /** Why each invalid request was refused, and what scripts threw. A test should find it empty. */
  faults: string[];
  close(): Promise<void>;
}

/** Answers each request with the next step. A step may be a function, to look at the request or to wait. */
export function inOrder(...steps: (ScriptedReply | Script)[]): Script {
  let next = 0;
  return (request) => {
    const step = steps[next++];
    if (step === undefined)
      throw new Error(`request ${next} came after the last of the script's ${steps.length} steps`);
    return typeof step === 'function' ? step(request) : step;
  };
}

function sendError(response: ServerResponse, { status, type, message, headers }: ErrorReply): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify({ type: 'error', error: { type, message } }));
}

function halves(whole: string): string[] {
  const middle = whole.indexOf(' ', whole.length / 2);
  return middle < 0 ? [whole] : [whole.slice(0, middle), whole.slice(middle)];
}

function eventsOfBlock(block: ReplyBlock, body: MessageCreateParams): { start: object; deltas: object[] } {
  switch (block.type) {
    case 'text':
      return {
        start: { type: 'text', text: '' },
        deltas: halves(block.text).map((part) => ({ type: 'text_delta', text: part })),
      };
    case 'thinking': {
      const signature = signThinking(body, body.messages.length, block.thinking);
      const deltas = [
        { type: 'thinking_delta', thinking: block.thinking },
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

async function stream(
  response: ServerResponse,
  reply: StreamedReply,
  request: ModelRequest,
  inputTokens: number,
): Promise<void> {
  const { content, hold, breakWith } = reply;
  const send = (type: string, fields: object = {}): boolean =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const usage = {
    input_tokens: inputTokens,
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
    const { start, deltas } = eventsOfBlock(block, request.body);
    send('content_block_start', { index, content_block: start });
    for (const delta of deltas) send('content_block_delta', { index, delta });
    send('content_block_stop', { index });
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
    const stop_reason = reply.stopReason ?? (content.some(({ type }) => type === 'tool_use') ? 'tool_use' : 'end_turn');
    send('message_delta', {
      delta: { stop_reason, stop_sequence: null },
      usage: { output_tokens: usage.output_tokens },
    });
    send('message_stop');
  }
  response.end();
}

/**
 * A Messages API on loopback that answers from a script, and refuses what the real service refuses.
 *
 * @example
 * const model = await startScriptedModel(inOrder([bash('npm test')], 'Waiting.', 'The tests pass.'));
 * // Start `meanwhile serve` with model.env.
 */
export async function startScriptedModel(
  script: Script,
  { contextTokens }: ScriptedModelOptions = {},
): Promise<ScriptedModel> {
  const faults: string[] = [];

  async function answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = (status: number, type: string, message: string): void =>
      sendError(response, { status, type, message });
    const receivedAt = performance.now();
    const hungUp = new AbortController();
    response.once('close', () => response.writableFinished || hungUp.abort());
    const raw = await text(incoming).catch(() => undefined);
    if (raw === undefined) return;
    if (incoming.method !== 'POST' || incoming.url !== '/v1/messages')
      return refuse(404, 'not_found_error', 'Not found');
    if (incoming.headers.authorization !== `Bearer ${API_KEY}`)
      return refuse(401, 'authentication_error', 'invalid API key');
    if (Buffer.byteLength(raw) > MAX_REQUEST_BYTES)
      return refuse(413, 'request_too_large', 'Request exceeds the maximum size');

    const body = JSON.parse(raw) as MessageCreateParams;
    const [fault] = requestFaults(body, raw);
    if (fault) throw new Error(fault);
    await checkRequestImages(body);
    const tokens = Math.ceil(weighedLength(body, CHARACTERS_PER_TOKEN) / CHARACTERS_PER_TOKEN);
    if (contextTokens && tokens > contextTokens) {
      return refuse(400, 'invalid_request_error', `prompt is too long: ${tokens} tokens > ${contextTokens} maximum`);
    }

    const request = describeRequest(body, receivedAt, hungUp.signal);
    const given = await script(request);
    const reply = typeof given === 'string' ? [{ type: 'text' as const, text: given }] : given;
    if ('status' in reply) return sendError(response, reply);
    await stream(response, Array.isArray(reply) ? { content: reply } : reply, request, tokens);
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, response) => {
    answer(incoming, response).catch((error: unknown) => {
      faults.push(messageOf(error));
      if (response.headersSent) response.destroy();
      else sendError(response, { status: 400, type: 'invalid_request_error', message: messageOf(error) });
    });
  });
  const url = `http://127.0.0.1:${await listen(server, '127.0.0.1', 0, 'another port')}`;
  return {
    url,
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: API_KEY },
    faults,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
