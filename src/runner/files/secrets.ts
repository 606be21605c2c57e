import { MASK, maskedForms, replaceSecrets, safeEnd, secretSpans } from '../../support/mask.js';

/** Masks a file's text before it is cut, so that no cut shows part of a secret. Lines keep their numbers. */
export class Secrets {
  readonly #forms: string[];

  constructor(values: string[] = []) {
    this.#forms = maskedForms(values).map((form) => form.replaceAll('\r\n', '\n'));
  }

  get exist(): boolean {
    return this.#forms.length > 0;
  }

  /** Also ends each line with LF alone. */
  mask(text: string): string {
    return replaceSecrets(text.replaceAll('\r\n', '\n'), this.#forms, (found) => found.replace(/[^\n]+/g, MASK));
  }

  areIn(text: string): boolean {
    return secretSpans(text.replaceAll('\r\n', '\n'), this.#forms).length > 0;
  }

  async *maskStream(pieces: AsyncIterable<string>): AsyncGenerator<string> {
    let held = '';
    for await (const piece of pieces) {
      held = (held + piece).replaceAll('\r\n', '\n');
      // The last character may be half of a CRLF.
      const end = safeEnd(held.slice(0, -1), this.#forms);
      yield this.mask(held.slice(0, end));
      held = held.slice(end);
    }
    yield this.mask(held);
  }
}
