// Reads the segments in which the supervisor keeps a command's output. Offsets count the output as it
// was written, also where the middle has been dropped.
import { closeSync, existsSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import stripAnsi from 'strip-ansi';
import { errorCode } from '../../support/errors.js';

export const SEGMENT_BYTES = 2 * 1024 * 1024;
const EXCERPT_BYTES = 30_000;

export interface LogPage {
  text: string;
  nextOffset: number;
  totalBytes: number;
}

export const omitted = (bytes: number): string => `\n[… ${bytes} bytes of output omitted …]\n`;

/** The text as a terminal would have left it: no escapes, and only the last state of a progress line. */
export function forModel(raw: string): string {
  return stripAnsi(raw)
    .split('\n')
    .map((line) => line.split('\r').findLast((state) => state !== '') ?? '')
    .join('\n')
    .replace(/[^\P{Cc}\n\t]/gu, '');
}

export class CommandLog {
  constructor(private readonly folder: string) {}

  /** Up to `maxBytes` from `offset`. Unless the output `isComplete`, half a character is left for the next page. */
  page(offset: number, maxBytes: number, isComplete: boolean): LogPage {
    const totalBytes = this.#size();
    const start = Math.min(offset, totalBytes);
    const kept = this.#firstKeptFrom(start, totalBytes);
    const bytes = this.#read(kept, Math.min(maxBytes, totalBytes - kept));
    const whole = isComplete && kept + bytes.length === totalBytes ? bytes : bytes.subarray(0, wholeCharacters(bytes));
    const text = kept > start ? omitted(kept - start) + fromCharacterStart(whole).toString() : whole.toString();
    return { text, nextOffset: kept + whole.length, totalBytes };
  }

  /** The start and the end of the output up to `end`, for the model. */
  excerpt(end = this.#size()): string {
    if (end <= EXCERPT_BYTES) return forModel(this.#read(0, end).toString());
    const [headBytes, tailBytes] = [EXCERPT_BYTES / 3, (2 * EXCERPT_BYTES) / 3];
    const head = new StringDecoder().write(this.#read(0, headBytes));
    const tail = fromCharacterStart(this.#read(end - tailBytes, tailBytes)).toString();
    return forModel(head) + omitted(end - EXCERPT_BYTES) + forModel(tail);
  }

  #size(): number {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    const last = Math.max(-1, ...names.filter((name) => name.startsWith('log.')).map((name) => Number(name.slice(4))));
    return last < 0 ? 0 : last * SEGMENT_BYTES + (statSync(this.#segment(last), { throwIfNoEntry: false })?.size ?? 0);
  }

  #firstKeptFrom(offset: number, totalBytes: number): number {
    const segment = Math.floor(offset / SEGMENT_BYTES);
    if (offset === totalBytes || existsSync(this.#segment(segment))) return offset;
    return Math.min(totalBytes, Math.max(segment + 1, Math.ceil(totalBytes / SEGMENT_BYTES) - 2) * SEGMENT_BYTES);
  }

  /** Stops short at a segment that has been dropped. Bytes that a full disk lost read as NULs. */
  #read(offset: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    let done = 0;
    try {
      while (done < length) {
        const position = (offset + done) % SEGMENT_BYTES;
        const count = Math.min(length - done, SEGMENT_BYTES - position);
        const descriptor = openSync(this.#segment(Math.floor((offset + done) / SEGMENT_BYTES)), 'r');
        try {
          readSync(descriptor, bytes, done, count, position);
        } finally {
          closeSync(descriptor);
        }
        done += count;
      }
    } catch (error) {
      if (errorCode(error) !== 'ENOENT') throw error;
    }
    return bytes.subarray(0, done);
  }

  #segment(index: number): string {
    return join(this.folder, `log.${index}`);
  }
}

const isContinuation = (byte: number | undefined): boolean => ((byte ?? 0) & 0xc0) === 0x80;

function fromCharacterStart(bytes: Buffer): Buffer {
  let start = 0;
  while (start < 3 && isContinuation(bytes[start])) start++;
  return bytes.subarray(start);
}

/** The length without a last character whose other bytes are still to come. */
function wholeCharacters(bytes: Buffer): number {
  let lead = bytes.length - 1;
  while (lead > bytes.length - 4 && isContinuation(bytes[lead])) lead--;
  const needed = Math.clz32(~((bytes[lead] ?? 0) << 24));
  return needed >= 2 && needed <= 4 && lead + needed > bytes.length ? lead : bytes.length;
}
