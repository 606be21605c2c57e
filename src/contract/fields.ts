// The kinds of value that several requests and tools take.
import { z } from 'zod';

export const words = z.string().regex(/\S/, 'must not be blank');
export const withoutNul = z.string().refine((text) => !text.includes('\0'), 'must not contain a NUL character');
export const shellCommand = withoutNul.regex(/\S/, 'must not be blank');

export const Environment = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/, 'must be a variable name: letters, digits and "_"'),
  withoutNul,
);

export function fitsIn(bytes: number): [(value: unknown) => boolean, string] {
  const fits = (value: unknown): boolean => {
    try {
      return Buffer.byteLength(JSON.stringify(value)) <= bytes;
    } catch {
      return false; // Nested too deeply to write out.
    }
  };
  return [fits, `must be at most ${bytes} bytes as JSON`];
}
