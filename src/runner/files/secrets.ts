import { MASK, maskedForms } from '../../support/mask.js';

/** Masks a file's text before it is cut, so that no cut shows part of a secret. Lines keep their numbers. */
export class Secrets {
  readonly #forms: string[];

  constructor(values?: Record<string, string>) {
    this.#forms = maskedForms(values).map((form) => form.replaceAll('\r\n', '\n'));
  }

  get exist(): boolean {
    return this.#forms.length > 0;
  }

  /** Also ends each line with LF alone. */
  mask(text: string): string {
    return this.#forms.reduce(
      (masked, form) => masked.replaceAll(form, form.replace(/[^\n]+/g, MASK)),
      text.replaceAll('\r\n', '\n'),
    );
  }

  areIn(text: string): boolean {
    const withLf = text.replaceAll('\r\n', '\n');
    return this.#forms.some((form) => withLf.includes(form));
  }

  async *maskStream(pieces: AsyncIterable<string>): AsyncGenerator<string> {
    let held = '';
    for await (const piece of pieces) {
      held = (held + piece).replaceAll('\r\n', '\n');
      const end = this.#safeEnd(held);
      yield this.mask(held.slice(0, end));
      held = held.slice(end);
    }
    yield this.mask(held);
  }

  /** A place that no secret and no CRLF can span, whatever follows the text. */
  #safeEnd(text: string): number {
    let end = text.length - (this.#forms[0]?.length ?? 0) - 1;
    for (let before = text.length; end > 0 && end < before; ) {
      before = end;
      for (const form of this.#forms) {
        const start = text.indexOf(form, end - form.length + 1);
        if (start >= 0 && start < end) end = start;
      }
    }
    return Math.max(0, end);
  }
}
