import { HTTPException } from 'hono/http-exception';
import type { ErrorCode } from '../contract/responses.js';
import { MissingEntryError } from '../store/store.js';
import { VaultError } from '../store/vault.js';
import { isDiskFull } from '../support/errors.js';

export const STATUS_OF = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  gone: 410,
  too_large: 413,
  too_many_requests: 429,
  internal: 500,
  store_entry_missing: 500,
  unavailable: 503,
  store_full: 507,
} as const satisfies Record<ErrorCode, number>;

export class RequestError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export function toRequestError(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  if (error instanceof MissingEntryError) return new RequestError('store_entry_missing', error.message);
  if (error instanceof VaultError) return new RequestError('conflict', error.message);
  if (error instanceof HTTPException && error.status < 500) return new RequestError('invalid_request', error.message);
  if (isDiskFull(error))
    return new RequestError('store_full', "The store's disk is full. Make room, and send the request again.");
  return new RequestError('internal', "An unexpected error; the server's log has it.");
}
