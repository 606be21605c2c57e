import { randomUUID } from 'node:crypto';
import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { messageOf, UnreachableError } from '../support/errors.js';
import { pause } from '../support/repeat.js';
import type { Store } from './store.js';

const CONFLICT_RETRIES = 10;
/** R2 takes one write a second for each key, and the SDK's own retries can all fall within that second. */
const REWRITE_MS = 1000;

const statusOf = (error: unknown): number | undefined =>
  error instanceof S3ServiceException ? error.$metadata.httpStatusCode : undefined;

function s3Store(client: S3Client, Bucket: string, prefix: string): Store {
  const fetchObject = async (key: string): Promise<{ bytes: Buffer; ETag?: string } | undefined> => {
    try {
      const { Body, ETag } = await client.send(new GetObjectCommand({ Bucket, Key: prefix + key }));
      return { bytes: Buffer.from((await Body?.transformToByteArray()) ?? []), ETag };
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw error;
    }
  };
  const get = async (key: string): Promise<Buffer | undefined> => (await fetchObject(key))?.bytes;

  async function stamps(folder: string): Promise<Map<string, string>> {
    const Prefix = `${prefix}${folder}/`;
    const found = new Map<string, string>();
    for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix, Delimiter: '/' })) {
      for (const { Key = Prefix, ETag = '' } of Contents) if (Key !== Prefix) found.set(Key.slice(Prefix.length), ETag);
    }
    return found;
  }

  return {
    get,

    async put(key, data) {
      const command = new PutObjectCommand({ Bucket, Key: prefix + key, Body: Buffer.from(data) });
      await client.send(command).catch(async (error: unknown) => {
        if (statusOf(error) !== 429) throw error;
        await pause(REWRITE_MS);
        await client.send(command);
      });
    },

    async create(key, data) {
      const Body = Buffer.from(data);
      for (let attempt = 1; ; attempt++) {
        try {
          await client.send(new PutObjectCommand({ Bucket, Key: prefix + key, Body, IfNoneMatch: '*' }));
          return true;
        } catch (error) {
          // After a retry by the SDK, the write in the way may be this very one.
          if (statusOf(error) === 412)
            return ((error as S3ServiceException).$metadata.attempts ?? 1) > 1 && !!(await get(key))?.equals(Body);
          // Another write of the key is under way, and may yet fail.
          if (statusOf(error) !== 409 || attempt === CONFLICT_RETRIES) throw error;
          await pause(20 * attempt);
        }
      }
    },

    list: async (folder) => [...(await stamps(folder)).keys()].sort(),
    stamps,

    async remove(key) {
      await client.send(new DeleteObjectCommand({ Bucket, Key: prefix + key }));
    },

    async removeIfHolds(key, data) {
      const found = await fetchObject(key);
      if (!found?.bytes.equals(data)) return;
      const request = { Bucket, Key: prefix + key };
      try {
        await client.send(new DeleteObjectCommand({ ...request, IfMatch: found.ETag }));
      } catch (error) {
        // A server that has no conditional delete leaves only the comparison above.
        if (statusOf(error) === 501) await client.send(new DeleteObjectCommand(request));
        else if (statusOf(error) !== 412 && statusOf(error) !== 404) throw error;
      }
    },

    async removeFolder(folder) {
      for await (const { Contents = [] } of paginateListObjectsV2(
        { client },
        { Bucket, Prefix: `${prefix}${folder}/` },
      )) {
        if (Contents.length === 0) continue;
        const { Errors: [failed] = [] } = await client.send(
          new DeleteObjectsCommand({ Bucket, Delete: { Objects: Contents.map(({ Key }) => ({ Key })) } }),
        );
        if (failed) throw new Error(`Could not delete ${failed.Key}: ${failed.Message}`);
      }
    },
  };
}

/** Opens `s3://bucket/prefix`. A server that ignores conditional writes would break every guarantee, and is refused. */
export async function openS3Store(location: string, env: NodeJS.ProcessEnv): Promise<Store> {
  const [bucket = '', ...path] = location.slice('s3://'.length).split('/').filter(Boolean);
  // The SDK is pinned to a release that supports Node 20. Its notice about later ones would break the JSON log.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3Client({
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    forcePathStyle: Boolean(env.AWS_ENDPOINT_URL || env.AWS_ENDPOINT_URL_S3),
    // Blobs are checked against their own hashes, and not every S3 server knows the newer checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: 5000, socketTimeout: 30_000 },
  });
  const store = s3Store(client, bucket, path.map((part) => `${part}/`).join(''));
  const probe = `probes/${randomUUID()}`;
  try {
    await store.create(probe, 'first');
    const overwrote = await store.create(probe, 'second');
    await store.remove(probe);
    if (overwrote) throw new Error('it does not honour conditional writes (If-None-Match)');
  } catch (error) {
    throw new UnreachableError(`The store ${location} cannot be used: ${messageOf(error)}`);
  }
  return store;
}
