import type { BashInput } from '../tools/bash.js';

export type ReplyBlock =
  | { type: 'text'; text: string }
  /** Where a request asks for progress updates alone, other thinking is sent without its text. */
  | { type: 'thinking'; thinking: string; isUpdate?: boolean }
  /** `partialJson` is sent in place of the input, as in a call that was cut off. */
  | { type: 'tool_use'; name: string; input: unknown; id?: string; partialJson?: string };

export interface StreamedReply {
  content: ReplyBlock[];
  /** Default: `tool_use` where it calls a tool, else `end_turn`. */
  stopReason?: string;
  /** Of a refusal. */
  stopDetails?: { type: 'refusal'; category: string | null; explanation: string | null };
  /** With any count of input given, the server's cache plays no part in it. */
  usage?: {
    input_tokens?: number;
    output_tokens?: number;
    cache_read_input_tokens?: number;
    cache_creation_input_tokens?: number;
  };
  /** Text is sent word by word, with this pause before each. */
  msPerWord?: number;
  /** Awaited after the content, to hold the stream open. Pings are sent meanwhile. */
  hold?: Promise<unknown>;
  /** The last block stays open during `hold`, as it does while a model thinks. */
  holdsLastBlock?: boolean;
  /** In place of a proper end: an error event of this type, or a dropped connection. */
  breakWith?: { error: string } | 'disconnect';
}

export interface ErrorReply {
  status: number;
  type: string;
  message: string;
  /** Sent as `error.details.error_code`. */
  errorCode?: string;
  headers?: Record<string, string>;
}

export type ScriptedReply = string | ReplyBlock[] | StreamedReply | ErrorReply;

export const say = (text: string): ReplyBlock => ({ type: 'text', text });
export const thinking = (text: string): ReplyBlock => ({ type: 'thinking', thinking: text });
export const progressUpdate = (text: string): ReplyBlock => ({ type: 'thinking', thinking: text, isUpdate: true });
export const toolCall = (name: string, input: unknown = {}, id?: string): ReplyBlock => ({
  type: 'tool_use',
  name,
  input,
  id,
});

export type BashOptions = Omit<BashInput, 'command'>;

export const bash = (command: string, options: BashOptions = {}): ReplyBlock =>
  toolCall('bash', { command, ...options });
