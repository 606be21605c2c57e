// Sorts the service's failures into those that pass and those that will not.
import { APIError } from '@anthropic-ai/sdk';
import { messageOf } from '../support/errors.js';
import { clip } from '../support/text.js';
import { ModelError } from './errors.js';

/** An error inside a stream has a type and no status. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
};

const TOO_LONG =
  /(prompt|input) is too long|maximum (context|prompt|model) length|exceeds?[ _](the |this |model's |available |maximum )*context|context[ _](length|size|window|limit)[ _](has been |is )?exceed/i;
const BAD_THINKING = /signature.*thinking|thinking.*(signature|cannot be modified)/is;
const OUT_OF_MONEY = /spend_limit_reached|insufficient_quota/;

function retryAfterSeconds(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const seconds = Number.isNaN(Number(header)) ? (Date.parse(header) - Date.now()) / 1000 : Number(header);
  return Number.isFinite(seconds) ? seconds : undefined;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

export function classify(error: unknown): ModelError {
  if (!(error instanceof APIError) || (!error.status && !error.error)) {
    return new ModelError('model_unavailable', `The connection to the model failed: ${messageOf(rootCause(error))}`);
  }
  const status = error.status ?? STATUS_OF_TYPE[error.type ?? ''] ?? 500;
  const body = error.error ? JSON.stringify(error.error) : error.message;
  const objection = clip(String(error.apiMessage ?? body), 1000);
  const kind = [error.status, error.type, error.errorCode].filter(Boolean).join(' ');
  const requestId = error.requestID ?? error.error?.request_id;
  const message = `The model service answered ${kind}: ${objection}${requestId ? ` (request ${requestId})` : ''}`;

  if (status === 401 || status === 403)
    return new ModelError('model_auth', `${message} (check ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN)`);
  if (status === 429 && OUT_OF_MONEY.test(body)) return new ModelError('model_rejected', message);
  if (status === 413 || (status !== 429 && TOO_LONG.test(body)))
    return new ModelError('prompt_too_long', message, { objection });
  // Every later request would hold the same block. Compaction, which this type asks for, leaves none.
  if (status === 400 && BAD_THINKING.test(objection)) return new ModelError('prompt_too_long', message);
  if (status < 500 && ![408, 409, 429].includes(status))
    return new ModelError('model_rejected', message, { objection });
  return new ModelError('model_unavailable', message, {
    retryAfterSeconds: retryAfterSeconds(error.headers?.get('retry-after')),
  });
}
