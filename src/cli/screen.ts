import { createLogUpdate } from 'log-update';

const REDRAW_MS = 100;

/** A terminal that nobody has given a size reports 0 by 0, in which nothing would be drawn. */
const terminal = {
  write: (text: string): boolean => process.stdout.write(text),
  get columns(): number {
    return process.stdout.columns || 80;
  },
  get rows(): number {
    return process.stdout.rows || 24;
  },
} as unknown as NodeJS.WriteStream;

/** Lines that stay, and on a terminal a region below them that is redrawn. Piped, it is plain lines. */
export class Screen {
  /** The end of the region. It draws its own cursor. */
  footer: (() => string[]) | undefined;
  #region: ReturnType<typeof createLogUpdate> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #soon: NodeJS.Immediate | undefined;

  constructor(private readonly liveLines: () => string[]) {}

  get isInteractive(): boolean {
    return !!process.stdout.isTTY;
  }

  print(line: string): void {
    this.#region?.clear();
    process.stdout.write(`${line}\n`);
    this.redrawSoon();
  }

  resume(): void {
    if (!this.isInteractive || this.#region) return;
    this.#region = createLogUpdate(terminal, { showCursor: !this.footer });
    this.#timer = setInterval(() => this.#redraw(), REDRAW_MS).unref();
  }

  pause(): void {
    clearInterval(this.#timer);
    this.#region?.clear();
    this.#region?.done();
    this.#region = undefined;
  }

  redrawSoon(): void {
    if (this.#region) this.#soon ??= setImmediate(() => this.#redraw());
  }

  #redraw(): void {
    this.#soon = undefined;
    const lines = [...this.liveLines(), ...(this.footer?.() ?? [])];
    if (lines.length > 0) this.#region?.(lines.join('\n'));
    else this.#region?.clear();
  }
}
