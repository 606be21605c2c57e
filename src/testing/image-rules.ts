// What the Messages API refuses of images, and what it counts for them. Where its limits differ by model
// or platform, these are the strictest.
import type { ImageBlockParam, MessageCreateParams } from '@anthropic-ai/sdk/resources/messages';
import { LRUCache } from 'lru-cache';
import { hashOf } from '../store/run-store.js';
import { blocksOf, imageBlocksOf } from './model-request.js';

const MAX_IMAGES = 100;
const MAX_BASE64_BYTES = 5 * 1024 * 1024;
const MAX_SIDE = 8000;
const MANY_IMAGES = 20;
const MAX_SIDE_AMONG_MANY = 2000;
const PIXELS_PER_TOKEN = 750;
/** The service scales a larger image down to about this. */
const MAX_IMAGE_TOKENS = 1600;

interface Decoded {
  format: string;
  width: number;
  height: number;
}

/** Each of a run's requests repeats its images. */
const decoded = new LRUCache<string, Decoded>({ max: 10_000 });

async function decode(base64: string): Promise<Decoded> {
  const key = hashOf(base64);
  const known = decoded.get(key);
  if (known) return known;
  const { default: sharp } = await import('sharp');
  const image = sharp(Buffer.from(base64, 'base64'));
  const { format, width, height } = await image.metadata();
  await image.raw().toBuffer();
  decoded.set(key, { format, width, height });
  return { format, width, height };
}

async function faultOf({ source, ...block }: ImageBlockParam, count: number): Promise<string | undefined> {
  const extra = Object.keys(block).find((field) => !['type', 'cache_control'].includes(field));
  if (extra) return `${extra}: extra inputs are not permitted`;
  if (source.type !== 'base64') return 'the scripted model fetches no image; send base64';
  if (source.data.length > MAX_BASE64_BYTES) return 'image exceeds 5 MB maximum';
  if (!/^image\/(png|jpeg|gif|webp)$/.test(source.media_type)) return `unsupported media type ${source.media_type}`;
  const image = await decode(source.data).catch(() => undefined);
  if (!image) return 'could not process image';
  if (source.media_type !== `image/${image.format}`) return `image does not match the media type ${source.media_type}`;
  const maxSide = count > MANY_IMAGES ? MAX_SIDE_AMONG_MANY : MAX_SIDE;
  if (Math.max(image.width, image.height) > maxSide) return `image dimensions exceed ${maxSide} pixels`;
  return undefined;
}

/** Throws the first fault. It stands apart from the other rules because decoding is asynchronous. */
export async function checkRequestImages({ messages }: MessageCreateParams): Promise<void> {
  const blocks = messages.flatMap(blocksOf);
  const count = imageBlocksOf(blocks).length;
  if (count > MAX_IMAGES) throw new Error(`too many images: ${count} > ${MAX_IMAGES}`);
  if (imageBlocksOf(blocks.filter((block) => block.type === 'tool_result' && block.is_error)).length > 0)
    throw new Error('all content must be text if is_error is true');
  for (const [index, message] of messages.entries()) {
    for (const image of imageBlocksOf(blocksOf(message))) {
      const fault = await faultOf(image, count);
      if (fault) throw new Error(`messages.${index}: ${fault}`);
    }
  }
}

/** The length of a checked request, or of a part of it, as JSON in which an image weighs by its pixels. */
export function weighedLength(part: unknown, charactersPerToken: number): number {
  let tokens = 0;
  const json = JSON.stringify(part, (key, value) => {
    const image = key === 'source' && typeof value?.data === 'string' && decoded.get(hashOf(value.data));
    if (!image) return value;
    tokens += Math.min(MAX_IMAGE_TOKENS, Math.ceil((image.width * image.height) / PIXELS_PER_TOKEN));
    return undefined;
  });
  return json.length + tokens * charactersPerToken;
}
