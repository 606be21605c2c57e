import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type Image, MAX_BODY_BYTES } from '../contract/requests.js';
import { messageOf, UsageError } from '../support/errors.js';

/** What fills a request's body as base64. */
const MAX_BYTES = (MAX_BODY_BYTES / 4) * 3;

/** The server tells each one's type from its bytes. */
export async function readImages(files: string[]): Promise<Image[]> {
  const images: Image[] = [];
  let room = MAX_BYTES;
  for (const file of files) {
    const bytes = await buffer(createReadStream(file, { end: room })).catch((error: unknown) => {
      throw new UsageError(`--image ${file}: ${messageOf(error)}`);
    });
    room -= bytes.length;
    if (room < 0)
      throw new UsageError(`--image ${file}: the images must be under ${MAX_BYTES / 2 ** 20} MiB together.`);
    images.push({ data: bytes.toString('base64') });
  }
  return images;
}
