import stripAnsi from 'strip-ansi';

/** The text as a terminal would have left it: no escapes, and only the last state of a progress line. */
export function asTerminalLeftIt(raw: string): string {
  return stripAnsi(raw)
    .split('\n')
    .map((line) => line.split('\r').findLast((state) => state !== '') ?? '')
    .join('\n')
    .replace(/[^\P{Cc}\n\t]/gu, '');
}
