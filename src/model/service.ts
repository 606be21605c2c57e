// Talks to the Messages API, and sorts its failures into those that pass and those that will not.
import Anthropic, { AnthropicError, APIError } from '@anthropic-ai/sdk';
import type { Message, MessageCreateParamsNonStreaming } from '@anthropic-ai/sdk/resources/messages';
import { messageOf } from '../support/errors.js';
import { ModelError } from './errors.js';

export interface ServiceSettings {
  apiKey?: string;
  baseUrl?: string;
  idleSeconds: number;
}

export type SendRequest = (
  request: MessageCreateParamsNonStreaming,
  cancellationSignal: AbortSignal,
  onText?: (soFar: string) => void,
) => Promise<Message>;

/** An error inside a stream has a type and no status. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
};

function retryAfterSeconds(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const seconds = Number.isNaN(Number(header)) ? (Date.parse(header) - Date.now()) / 1000 : Number(header);
  return Number.isFinite(seconds) ? seconds : undefined;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

function classify(error: AnthropicError): ModelError {
  if (!(error instanceof APIError) || (!error.status && !error.type)) {
    return new ModelError('model_unavailable', `The connection to the model failed: ${messageOf(rootCause(error))}`);
  }
  const status = error.status ?? STATUS_OF_TYPE[error.type ?? ''] ?? 500;
  const message = `The model service answered ${[error.status, error.type].filter(Boolean).join(' ')}: ${error.apiMessage ?? error.message}`;
  if (status === 401 || status === 403) return new ModelError('model_auth', `${message} (check ANTHROPIC_API_KEY)`);
  if (
    status === 413 ||
    (status === 400 && /prompt is too long|exceeds? (the )?context (limit|window)/i.test(message))
  ) {
    return new ModelError('prompt_too_long', message);
  }
  if (status < 500 && ![408, 409, 429].includes(status)) return new ModelError('model_rejected', message);
  return new ModelError('model_unavailable', message, retryAfterSeconds(error.headers?.get('retry-after')));
}

export function connectToModel({ apiKey, baseUrl, idleSeconds }: ServiceSettings): SendRequest {
  // Retrying is Temporal's job. With the key given, the SDK looks for no other credentials.
  const client = apiKey
    ? new Anthropic({ apiKey, authToken: null, baseURL: baseUrl ?? null, maxRetries: 0 })
    : undefined;

  return async (request, cancellationSignal, onText) => {
    if (!client) {
      throw new ModelError(
        'model_key_missing',
        'There is no model key. Set ANTHROPIC_API_KEY and restart; a message then continues this run.',
      );
    }
    const stream = client.messages.stream(request, { signal: cancellationSignal });
    // The SDK's own idle timeout counts pings as signs of life.
    const watchdog = setTimeout(() => stream.abort(), idleSeconds * 1000);
    let text = '';
    stream.on('streamEvent', () => watchdog.refresh());
    stream.on('text', (delta) => {
      text += delta;
      onText?.(text);
    });
    try {
      return await stream.finalMessage();
    } catch (error) {
      cancellationSignal.throwIfAborted();
      if (stream.aborted) throw new ModelError('model_unavailable', `The model sent nothing for ${idleSeconds} s.`);
      throw error instanceof AnthropicError ? classify(error) : error;
    } finally {
      clearTimeout(watchdog);
    }
  };
}
