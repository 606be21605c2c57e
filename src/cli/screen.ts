import { createLogUpdate } from 'log-update';

const REDRAW_MS = 100;

/** Lines that stay, and on a terminal a region below them that is redrawn. Piped, it is plain lines. */
export class Screen {
  readonly #region = process.stdout.isTTY ? createLogUpdate(process.stdout, { showCursor: true }) : undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly liveLines: () => string[]) {}

  get isInteractive(): boolean {
    return this.#region !== undefined;
  }

  print(line: string): void {
    this.#region?.clear();
    process.stdout.write(`${line}\n`);
  }

  resume(): void {
    if (this.#region) this.#timer ??= setInterval(() => this.#redraw(), REDRAW_MS).unref();
  }

  pause(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#region?.clear();
  }

  #redraw(): void {
    const lines = this.liveLines();
    if (lines.length > 0) this.#region?.(lines.join('\n'));
    else this.#region?.clear();
  }
}
