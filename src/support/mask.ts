/** A shorter line of a secret, such as a brace, would mask ordinary output. */
const MIN_LINE_LENGTH = 8;
const MIN_VALUE_LENGTH = 4;
/** Of a stream. Only a flood of control characters makes a possible secret so long. */
const MAX_HELD_BACK = 1024 * 1024;
export const MASK = '***';

/** Escape sequences, also one that the text's end cuts short, and control characters. */
const UNSEEN_KINDS = [
  String.raw`\x1b\[[0-?]*[ -/]*(?:[@-~]|$)`,
  String.raw`\x1b[\]PX^_k][^\x07\x1b\n]*(?:\x07|\x1b\\|\x1b?$)`,
  String.raw`\x1b[ -/]*[0-~]?`,
  String.raw`[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]+`,
];
/**
 * What a terminal does not show, and so may stand unseen inside a secret. The supervisor is given this pattern too, so
 * it must be valid Perl. Without the lookahead, Perl would try each kind at each byte.
 */
export const UNSEEN = String.raw`(?=[\x00-\x08\x0b\x0c\x0e-\x1f\x7f])(?:${UNSEEN_KINDS.join('|')})`;
const ALL_UNSEEN = new RegExp(UNSEEN, 'g');

/** Each secret and each of its lines, since programs print lines apart. Longest first. */
export function maskedForms(values: string[]): string[] {
  const trimmed = values.map((value) => value.trim()).filter((value) => value.length >= MIN_VALUE_LENGTH);
  const lines = values.flatMap((value) => value.split(/[\r\n]+/).map((line) => line.trim()));
  return [...new Set([...values, ...trimmed, ...lines.filter((line) => line.length >= MIN_LINE_LENGTH)])]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
}

type Span = [start: number, end: number];

/** In order. Those that overlap are joined, or the rest of one would show. */
function joined(spans: Span[]): Span[] {
  const apart: Span[] = [];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    const last = apart.at(-1);
    if (last && start < last[1]) last[1] = Math.max(last[1], end);
    else apart.push([start, end]);
  }
  return apart;
}

function literalSpans(text: string, forms: string[]): Span[] {
  const spans: Span[] = [];
  for (const form of forms)
    for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + form.length))
      spans.push([at, at + form.length]);
  return joined(spans);
}

/** Where in `text` the nth character that shows is. It must be asked in rising order. */
function positionsIn(text: string): (nth: number) => number {
  const unseen = text.matchAll(ALL_UNSEEN);
  let [next, skipped] = [unseen.next().value, 0];
  return (nth) => {
    for (; next && next.index <= nth + skipped; next = unseen.next().value) skipped += next[0].length;
    return nth + skipped;
  };
}

/** Where the secrets are, as the text is stored and as it shows. */
export function secretSpans(text: string, forms: string[]): Span[] {
  if (forms.length === 0) return [];
  const stored = literalSpans(text, forms);
  const shown = text.replace(ALL_UNSEEN, '');
  if (shown.length === text.length) return stored;
  const positionOf = positionsIn(text);
  const split = literalSpans(shown, forms).map(([start, end]): Span => [positionOf(start), positionOf(end - 1) + 1]);
  return joined([...stored, ...split]);
}

export function replaceSecrets(text: string, forms: string[], replace: (found: string) => string): string {
  let [result, from] = ['', 0];
  for (const [start, end] of secretSpans(text, forms)) {
    result += text.slice(from, start) + replace(text.slice(start, end));
    from = end;
  }
  return result + text.slice(from);
}

/** A place near the end of `text` that no secret can span, whatever follows. */
export function safeEnd(text: string, forms: string[]): number {
  const longest = forms[0]?.length;
  if (!longest) return text.length;
  const nth = text.replace(ALL_UNSEEN, '').length - longest;
  const end = Math.max(nth > 0 ? positionsIn(text)(nth) : 0, text.length - MAX_HELD_BACK);
  return secretSpans(text, forms).find(([start, after]) => start < end && end < after)?.[0] ?? end;
}

export type Mask = (text: string) => string;

export function maskFor(values: string[]): Mask {
  const forms = maskedForms(values);
  return (text) => replaceSecrets(text, forms, () => MASK);
}
