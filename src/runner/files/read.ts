import type { FileHandle } from 'node:fs/promises';
import { startOf } from '../../support/text.js';
import { FileError } from './confined-path.js';

const DEFAULT_LINES = 2000;
const PAGE_CHARACTERS = 50_000;

/** The file's lines with their endings. An overlong one is cut as it is read, so memory stays flat. */
async function* linesOf(file: FileHandle): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let line = '';
  for await (const chunk of file.createReadStream({ autoClose: false })) {
    if (chunk.includes(0))
      throw new FileError('It has NUL bytes: it is binary, or UTF-16 text. Use bash to inspect or convert it.');
    const [first = '', ...rest] = decoder.decode(chunk, { stream: true }).split('\n');
    if (line.length <= PAGE_CHARACTERS) line += first;
    for (const next of rest) {
      yield `${line}\n`;
      line = next;
    }
  }
  line += decoder.decode();
  if (line) yield line;
}

export async function readPage(file: FileHandle, offset = 1, limit = DEFAULT_LINES): Promise<string> {
  const first = Math.max(1, offset);
  let page = '';
  let number = 0;
  for await (const raw of linesOf(file)) {
    if (++number < first) continue;
    const line = raw.replace(/\r\n$/, '\n');
    if (number >= first + limit || (page && page.length + line.length > PAGE_CHARACTERS)) {
      return `${page}[lines ${first} to ${number - 1}; continue with offset ${number}]`;
    }
    page +=
      line.length > PAGE_CHARACTERS
        ? `${startOf(line, PAGE_CHARACTERS)}\n[line ${number} is cut here; use bash to read the rest]\n`
        : line;
  }
  if (number < first && first > 1) throw new FileError(`It has only ${number} lines.`);
  return page || '(empty file)';
}
