import type { FailureType } from '../domain/activities.js';

/** A failure of the model or its service. The workflow decides what follows from it. */
export class ModelError extends Error {
  constructor(
    readonly type: FailureType,
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}
