/** A shorter line of a secret, such as a brace, would mask ordinary output. */
const MIN_LINE_LENGTH = 8;
export const MASK = '***';

/** Each secret and each of its lines, since programs print lines apart. Longest first. */
export function maskedForms(secrets: Record<string, string> = {}): string[] {
  const values = Object.values(secrets);
  const lines = values.flatMap((value) => value.split(/[\r\n]+/).map((line) => line.trim()));
  return [...new Set([...values, ...lines.filter((line) => line.length >= MIN_LINE_LENGTH)])].sort(
    (a, b) => b.length - a.length,
  );
}

export type Mask = (text: string) => string;

export function maskFor(secrets: Record<string, string> | undefined): Mask {
  const forms = maskedForms(secrets);
  return (text) => forms.reduce((masked, form) => masked.replaceAll(form, MASK), text);
}
