/** Wakes one waiter. A ring that nobody waits for is kept, and many count as one. */
export class Bell {
  #hasRung = false;
  #wake = (): void => {};

  readonly ring = (): void => {
    this.#hasRung = true;
    this.#wake();
  };

  /** Resolves at a ring, or else after `ms`. */
  async wait(ms?: number): Promise<void> {
    const timer = ms === undefined ? undefined : setTimeout(this.ring, ms);
    if (!this.#hasRung) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    clearTimeout(timer);
    this.#hasRung = false;
  }
}
