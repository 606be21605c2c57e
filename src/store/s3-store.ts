import { randomUUID } from 'node:crypto';
import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  NoSuchKey,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { messageOf, UnreachableError, UsageError } from '../support/errors.js';
import { pause } from '../support/repeat.js';
import { type Store, StoreAwayError } from './store.js';

const CONFLICT_RETRIES = 10;
/** R2 takes one write a second for each key, and the SDK's own retries can all fall within that second. */
const REWRITE_MS = 1000;
/** With the SDK's 50, a few lists or slow uploads would keep every run's next step waiting. */
const MAX_SOCKETS = 512;
const MAX_KEYS = 1000;
/** A delete of many keys answers 200, and has a code for each key that is left. */
const PASSING_CODES = ['InternalError', 'ServiceUnavailable', 'SlowDown'];

export interface Deadlines {
  /** An attempt that hears nothing for so long is given up. The SDK makes three. */
  silenceMs: number;
  /** For a request with all its attempts and its body, which may trickle. */
  requestMs: number;
}

const DEADLINES: Deadlines = { silenceMs: 10_000, requestMs: 300_000 };

/** What the server answered, and to how many of the SDK's attempts. */
function answerOf(error: unknown): S3ServiceException['$metadata'] {
  if (error instanceof StoreAwayError) return answerOf(error.cause);
  return error instanceof S3ServiceException ? error.$metadata : {};
}

const statusOf = (error: unknown): number | undefined => answerOf(error).httpStatusCode;

/** Whether the same request may pass later. S3 answers 400 `RequestTimeout` to an upload that stalled. */
function isPassing(error: unknown): boolean {
  const status = statusOf(error) ?? 500;
  return (
    (status >= 500 && status !== 501) || [408, 409, 429].includes(status) || (error as Error).name === 'RequestTimeout'
  );
}

function s3Store(client: S3Client, Bucket: string, prefix: string, { requestMs }: Deadlines): Store {
  async function inTime<T>(request: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), requestMs);
    try {
      return await request({ abortSignal: late.signal });
    } catch (error) {
      if (late.signal.aborted) throw new StoreAwayError(`The store did not answer within ${requestMs / 1000} s.`);
      if (!isPassing(error)) throw error;
      throw new StoreAwayError(`A request to the store failed: ${messageOf(error)}`, { cause: error });
    } finally {
      clearTimeout(timer);
    }
  }

  const fetchObject = (key: string): Promise<{ bytes: Buffer; ETag?: string } | undefined> =>
    inTime(async (options) => {
      try {
        const { Body, ETag } = await client.send(new GetObjectCommand({ Bucket, Key: prefix + key }), options);
        return { bytes: Buffer.from((await Body?.transformToByteArray()) ?? []), ETag };
      } catch (error) {
        if (error instanceof NoSuchKey) return undefined;
        throw error;
      }
    });
  const get = async (key: string): Promise<Buffer | undefined> => (await fetchObject(key))?.bytes;

  async function upload(key: string, data: string | Uint8Array, IfNoneMatch?: '*'): Promise<void> {
    const command = new PutObjectCommand({ Bucket, Key: prefix + key, Body: Buffer.from(data), IfNoneMatch });
    await inTime((options) => client.send(command, options));
  }

  const put = (key: string, data: string | Uint8Array): Promise<void> =>
    upload(key, data).catch(async (error: unknown) => {
      if (statusOf(error) !== 429) throw error;
      await pause(REWRITE_MS);
      await upload(key, data);
    });

  async function remove(key: string, IfMatch?: string): Promise<void> {
    await inTime((options) => client.send(new DeleteObjectCommand({ Bucket, Key: prefix + key, IfMatch }), options));
  }

  /** What follows `folder/` in its keys, and their ETags, an answer at a time. */
  async function* keysIn(
    folder: string,
    { Delimiter, after, limit = MAX_KEYS }: { Delimiter?: '/'; after?: string; limit?: number },
  ): AsyncGenerator<[name: string, stamp: string][]> {
    const Prefix = `${prefix}${folder}/`;
    const query = { Bucket, Prefix, Delimiter, StartAfter: after ? Prefix + after : undefined };
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...query, MaxKeys: Math.min(limit, MAX_KEYS), ContinuationToken });
      const { Contents = [], NextContinuationToken } = await inTime((options) => client.send(command, options));
      yield Contents.flatMap(({ Key = Prefix, ETag = '' }) =>
        Key === Prefix ? [] : [[Key.slice(Prefix.length), ETag]],
      );
      ContinuationToken = NextContinuationToken;
    } while (ContinuationToken);
  }

  async function stamps(folder: string): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    for await (const keys of keysIn(folder, { Delimiter: '/' }))
      for (const [name, stamp] of keys) found.set(name, stamp);
    return found;
  }

  return {
    get,
    put,

    async create(key, data) {
      let wasRetried = false;
      for (let attempt = 1; ; attempt++) {
        try {
          await upload(key, data, '*');
          return true;
        } catch (error) {
          const { httpStatusCode: status, attempts = 1 } = answerOf(error);
          // After any retry by the SDK, the write in the way may be this very one.
          wasRetried ||= attempts > 1;
          if (status === 412) return wasRetried && !!(await get(key))?.equals(Buffer.from(data));
          // Another write of the key is under way, and may yet fail.
          if ((status !== 409 && status !== 429) || attempt === CONFLICT_RETRIES) throw error;
          await pause(status === 429 ? REWRITE_MS : 20 * attempt);
        }
      }
    },

    list: async (folder) => [...(await stamps(folder)).keys()].sort(),
    stamps,
    remove: (key) => remove(key),

    async removeIfHolds(key, data) {
      const found = await fetchObject(key);
      if (!found?.bytes.equals(data)) return;
      try {
        await remove(key, found.ETag);
      } catch (error) {
        // A server that has no conditional delete leaves only the comparison above.
        if (statusOf(error) === 501) await remove(key);
        else if (statusOf(error) !== 412 && statusOf(error) !== 404) throw error;
      }
    },

    async removeFolder(folder) {
      for await (const keys of keysIn(folder, {})) {
        if (keys.length === 0) continue;
        const Objects = keys.map(([name]) => ({ Key: `${prefix}${folder}/${name}` }));
        const { Errors: [failed] = [] } = await inTime((options) =>
          client.send(new DeleteObjectsCommand({ Bucket, Delete: { Objects } }), options),
        );
        if (!failed) continue;
        const message = `Could not delete ${failed.Key}: ${failed.Message}`;
        throw PASSING_CODES.includes(failed.Code ?? '') ? new StoreAwayError(message) : new Error(message);
      }
    },

    addToSet: (set, name) => put(`${set}/${name}`, ''),
    removeFromSet: (set, name) => remove(`${set}/${name}`),

    async pageOfSet(set, after, limit) {
      const names: string[] = [];
      for await (const keys of keysIn(set, { after, limit })) {
        names.push(...keys.map(([name]) => name));
        if (names.length >= limit) break;
      }
      return names.slice(0, limit);
    },
  };
}

/** Does once each thing that the store must be able to do, so that what is missing shows now and not in a run. */
async function probe(store: Store, location: string, bucket: string, prefix: string): Promise<void> {
  const objects = `arn:aws:s3:::${bucket}/${prefix}*`;
  const listing = `s3:ListBucket on arn:aws:s3:::${bucket}`;
  const needs = <T>(permission: string, work: Promise<T>): Promise<T> =>
    work.catch((error: unknown) => {
      // A key or a signature that is wrong is a 403 too, under another name.
      if ((error as Error).name !== 'AccessDenied') throw error;
      throw new UsageError(`The store ${location} denies access. Allow ${permission}. (${messageOf(error)})`);
    });
  const key = `probes/${randomUUID()}`;
  await needs(`s3:PutObject on ${objects}`, store.create(key, 'first'));
  try {
    if (await store.create(key, 'second')) throw new Error('it does not honour conditional writes (If-None-Match)');
    await needs(`s3:GetObject on ${objects}`, store.get(key));
    await needs(listing, store.list('probes'));
    await needs(`${listing}, without which a missing key reads as forbidden`, store.get(`${key}-missing`));
  } catch (error) {
    await store.remove(key).catch(() => {});
    throw error;
  }
  await needs(`s3:DeleteObject on ${objects}`, store.remove(key));
}

/** Opens `s3://bucket/prefix`. A server that ignores conditional writes would break every guarantee, and is refused. */
export async function openS3Store(location: string, env: NodeJS.ProcessEnv, deadlines = DEADLINES): Promise<Store> {
  const [bucket = '', ...path] = location.slice('s3://'.length).split('/').filter(Boolean);
  const prefix = path.map((part) => `${part}/`).join('');
  // The SDK is pinned to a release that supports Node 20. Its notice about later ones would break the JSON log.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const agent = { maxSockets: MAX_SOCKETS };
  const client = new S3Client({
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    forcePathStyle: Boolean(env.AWS_ENDPOINT_URL || env.AWS_ENDPOINT_URL_S3),
    // Blobs are checked against their own hashes, and not every S3 server knows the newer checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: {
      httpAgent: agent,
      httpsAgent: agent,
      connectionTimeout: deadlines.silenceMs,
      socketTimeout: deadlines.silenceMs,
    },
  });
  const store = s3Store(client, bucket, prefix, deadlines);
  await probe(store, location, bucket, prefix).catch((error: unknown) => {
    throw error instanceof UsageError
      ? error
      : new UnreachableError(`The store ${location} cannot be used: ${messageOf(error)}`);
  });
  return store;
}
