import { defaultPayloadConverter, type PayloadConverter } from '@temporalio/common';

/** The default one throws at a signal in an encoding that it lacks, and so would fail every workflow task from then on. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Parameters<PayloadConverter['fromPayload']>[0]): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return undefined as T;
    }
  },
};
