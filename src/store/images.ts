// Every image enters a run here. One that the model service refuses would spoil each later request, so
// only what decodes whole, and keeps to the service's strictest limits, is stored.
import type { Metadata, Sharp } from 'sharp';
import type { StoredImage } from '../domain/results.js';
import { messageOf } from '../support/errors.js';
import { KeyedMutex } from '../support/keyed-mutex.js';
import type { RunStore } from './run-store.js';

/** Of an image as it is given. */
export const MAX_IMAGE_BYTES = 20 * 1024 * 1024;
const MAX_PIXELS = 8000 * 8000;
/** The service's limit once a request has more than 20 images, which any run may come to. */
const MAX_SHOWN_SIDE = 2000;
/** 5 MB as base64. */
const MAX_SHOWN_BYTES = 3_750_000;

/** Its message says why the image cannot be shown, and what to do. */
export class ImageError extends Error {}

/** An image as the model will get it. */
export type CheckedImage = Omit<StoredImage, 'ref' | 'bytes'> & { content: Uint8Array };

/** The library is loaded at the first image, since most processes never meet one. */
async function open(bytes: Uint8Array): Promise<Sharp> {
  const { default: sharp } = await import('sharp');
  sharp.cache(false);
  // Its other decoders, such as SVG's, are never given a stranger's bytes.
  sharp.block({ operation: ['VipsForeignLoad'] });
  sharp.unblock({ operation: ['Png', 'Jpeg', 'Nsgif', 'Webp'].map((format) => `VipsForeignLoad${format}Buffer`) });
  return sharp(bytes, { autoOrient: true, limitInputPixels: false });
}

function unreadable(error: unknown): never {
  const [reason] = messageOf(error).split('\n');
  throw new ImageError(
    /unsupported image format/.test(messageOf(error))
      ? 'It is not a PNG, JPEG, GIF or WebP image. Convert it to one of those.'
      : `The image is damaged or incomplete (${reason}). Make it again.`,
  );
}

/** Reads the header alone. */
export async function mediaTypeOf(bytes: Uint8Array): Promise<StoredImage['mediaType']> {
  return `image/${(await headerOf(bytes)).format}` as StoredImage['mediaType'];
}

function headerOf(bytes: Uint8Array): Promise<Metadata> {
  return open(bytes).then((image) => image.metadata().catch(unreadable));
}

async function fit(bytes: Uint8Array): Promise<CheckedImage> {
  const { format, autoOrient: size, orientation = 1, pages = 1 } = await headerOf(bytes);
  if (size.width * size.height > MAX_PIXELS) {
    throw new ImageError(
      `The image has ${size.width}x${size.height} pixels, and the limit is ${MAX_PIXELS / 1e6} million. Crop it or scale it down.`,
    );
  }
  const isTooWide = Math.max(size.width, size.height) > MAX_SHOWN_SIDE;
  const image = (await open(bytes)).resize(MAX_SHOWN_SIDE, MAX_SHOWN_SIDE, { fit: 'inside', withoutEnlargement: true });
  if (!isTooWide && bytes.length <= MAX_SHOWN_BYTES && orientation === 1 && pages === 1) {
    await image.raw().toBuffer().catch(unreadable);
    return { type: 'image', mediaType: await mediaTypeOf(bytes), ...size, content: bytes };
  }
  // PNG keeps the text of a screenshot sharp. At this size even noise fits as a JPEG.
  const png = format === 'jpeg' ? undefined : await encode(image.clone().png(), 'image/png');
  const fitted =
    png && png.content.length <= MAX_SHOWN_BYTES
      ? png
      : await encode(image.flatten({ background: 'white' }).jpeg({ quality: 85 }), 'image/jpeg');
  return { ...fitted, ...(isTooWide && { scaledFrom: size }), ...(pages > 1 && { frames: pages }) };
}

async function encode(image: Sharp, mediaType: StoredImage['mediaType']): Promise<CheckedImage> {
  const { data, info } = await image.toBuffer({ resolveWithObject: true }).catch(unreadable);
  return { type: 'image', mediaType, width: info.width, height: info.height, content: data };
}

/** One image at a time bounds the memory, and leaves Node's other threads to files. */
const decoder = new KeyedMutex();

export async function checkImage(bytes: Uint8Array): Promise<CheckedImage> {
  if (bytes.length === 0) throw new ImageError('The image is empty. Make it again.');
  if (bytes.length > MAX_IMAGE_BYTES) {
    throw new ImageError(
      `The image has ${bytes.length} bytes, and the limit is ${MAX_IMAGE_BYTES}. Crop it or scale it down.`,
    );
  }
  return decoder.run('', () => fit(bytes));
}

export async function putCheckedImage(data: RunStore, { content, ...image }: CheckedImage): Promise<StoredImage> {
  return { ...image, ref: await data.putBlob(content), bytes: content.length };
}

/** Throws an `ImageError` for what the model cannot be shown. */
export async function putImage(data: RunStore, bytes: Uint8Array): Promise<StoredImage> {
  return putCheckedImage(data, await checkImage(bytes));
}
