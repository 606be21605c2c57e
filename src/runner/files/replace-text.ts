import { isUtf8 } from 'node:buffer';
import { FileError } from './confined-path.js';

export const MAX_EDIT_BYTES = 64 * 1024 * 1024;

export interface Replacement {
  old_text: string;
  new_text: string;
  replace_all?: boolean;
}

/** One character for each byte, so that whatever is not replaced keeps its bytes in any encoding. */
const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
const withLf = (text: string): string => text.replaceAll('\r\n', '\n');

/** Each `[start, end)` in `content` where `wanted` stands, whichever line endings either has. */
function* occurrences(content: string, wanted: string): Generator<[number, number]> {
  const [haystack, needle] = [withLf(content), withLf(wanted)];
  let [removed, nextCrlf] = [0, content.indexOf('\r\n')];
  const inContent = (index: number): number => {
    for (; nextCrlf >= 0 && nextCrlf < index + removed; removed++) nextCrlf = content.indexOf('\r\n', nextCrlf + 2);
    return index + removed;
  };
  for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + needle.length)) {
    yield [inContent(at), inContent(at + needle.length)];
  }
}

export function replaceText(original: Buffer, input: Replacement): { bytes: Buffer; count: number } {
  const { old_text, new_text, replace_all } = input;
  if (original.includes(0))
    throw new FileError('It has NUL bytes: it is binary, or UTF-16 text. Use bash to change it.');
  if (!isUtf8(original) && /\P{ASCII}/u.test(old_text + new_text)) {
    throw new FileError(
      'It is not UTF-8, so old_text and new_text must be ASCII. Use bash with iconv for other characters.',
    );
  }
  const content = original.toString('latin1');
  const forLf = asBytes(new_text);
  const forCrlf = withLf(forLf).replaceAll('\n', '\r\n');
  const lastLineEnd = content.lastIndexOf('\n');
  const pieces: string[] = [];
  let [copied, count, size, lineEnd] = [0, 0, content.length, -1];
  for (const [start, end] of occurrences(content, asBytes(old_text))) {
    // New lines end as the line that they go into does; the last line, as the one before it.
    if (lineEnd < Math.min(start, lastLineEnd)) lineEnd = content.indexOf('\n', Math.min(start, lastLineEnd));
    const replacement = content[lineEnd - 1] === '\r' ? forCrlf : forLf;
    size += replacement.length - (end - start);
    if (size > MAX_EDIT_BYTES) throw new FileError(`It would grow past ${MAX_EDIT_BYTES} bytes.`);
    pieces.push(content.slice(copied, start), replacement);
    copied = end;
    count++;
  }
  if (count === 0) throw new FileError('old_text was not found in it. Read the file again, and copy the text exactly.');
  if (count > 1 && !replace_all)
    throw new FileError(`old_text occurs ${count} times. Add context to make it unique, or set replace_all.`);
  return { bytes: Buffer.from(pieces.join('') + content.slice(copied), 'latin1'), count };
}
