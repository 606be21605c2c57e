// The line in which a person types a message. readline edits it, and the screen draws it.
import { createInterface, emitKeypressEvents, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { styleText } from 'node:util';
import { endOf, startOf } from '../support/text.js';
import { printable } from './format.js';

/** With these the terminal marks a paste, so that its line breaks are not taken for Enter. */
const MARK_PASTES = { on: '\x1b[?2004h', off: '\x1b[?2004l' };
const SHOWN_AROUND_CURSOR = 200;
const TYPING_PAUSE_MS = 1000;

export interface LineHandlers {
  onEnter(text: string): void;
  /** Ctrl-D on an empty line. */
  onEnd(): void;
  onChange(): void;
  /** Around Ctrl-Z. */
  whileSuspended(suspend: () => void): void;
}

const oneLine = (text: string): string => printable(text).replaceAll('\n', '↵').replaceAll('\t', ' ');

export class MessageLine {
  readonly #editor = createInterface({ input: new PassThrough(), terminal: true, historySize: 0 });
  #pasted: string | undefined;
  #typedAt = 0;
  #isOpen = false;

  constructor(private readonly handlers: LineHandlers) {}

  get isOpen(): boolean {
    return this.#isOpen;
  }

  get isEmpty(): boolean {
    return !this.#editor.line;
  }

  open(): void {
    if (this.#isOpen) return;
    this.#isOpen = true;
    emitKeypressEvents(process.stdin);
    process.stdin.setRawMode(true).on('keypress', this.#press).resume();
    process.stdout.write(MARK_PASTES.on);
    process.on('exit', this.close).on('SIGTERM', this.#terminate);
  }

  /** Gives the keyboard up, and keeps what is half typed. */
  readonly close = (): void => {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    process.off('exit', this.close).off('SIGTERM', this.#terminate);
    process.stdout.write(MARK_PASTES.off);
    process.stdin.off('keypress', this.#press).pause().setRawMode(false);
  };

  /** Resolves once nobody is in the middle of a sentence. */
  async typingPause(): Promise<void> {
    while (this.#editor.line && Date.now() - this.#typedAt < TYPING_PAUSE_MS) await setTimeout(50);
  }

  insert(text: string): void {
    const { line, cursor } = this.#editor;
    this.#set(line.slice(0, cursor) + text + line.slice(cursor), cursor + text.length);
  }

  draw(hint: string): string {
    const { line, cursor } = this.#editor;
    if (!line) return `> ${styleText('inverse', ' ')}${styleText('dim', hint)}`;
    const before = oneLine(endOf(line.slice(0, cursor), SHOWN_AROUND_CURSOR));
    const [under = ' ', ...after] = oneLine(startOf(line.slice(cursor), SHOWN_AROUND_CURSOR));
    const cutIf = (length: number): string => (length > SHOWN_AROUND_CURSOR ? '…' : '');
    return `> ${cutIf(cursor)}${before}${styleText('inverse', under)}${after.join('')}${cutIf(line.length - cursor)}`;
  }

  #set(line: string, cursor: number): void {
    Object.assign(this.#editor, { line, cursor });
  }

  readonly #press = (text: string | undefined, key: Key): void => {
    const { line } = this.#editor;
    const control = key.ctrl ? key.name : undefined;
    this.#typedAt = Date.now();
    if (control === 'c') process.emit('SIGINT');
    else if (key.name === 'paste-start') this.#pasted = '';
    else if (key.name === 'paste-end') {
      this.insert(this.#pasted?.replace(/\r\n?/g, '\n') ?? '');
      this.#pasted = undefined;
    } else if (this.#pasted !== undefined) this.#pasted += text ?? '';
    else if (key.name === 'return' || key.name === 'enter') {
      this.#set('', 0);
      this.handlers.onEnter(line);
    } else if (control === 'd' && !line) this.handlers.onEnd();
    else if (control === 'z') this.#suspend();
    else this.#editor.write(text, key);
    this.handlers.onChange();
  };

  /** A signal that kills runs no exit handler, and would leave the terminal raw. */
  readonly #terminate = (): void => {
    this.close();
    process.kill(process.pid, 'SIGTERM');
  };

  #suspend(): void {
    if (process.platform === 'win32') return;
    this.close();
    // To the whole job, as the terminal would: a shell sees npx stop, and not its child.
    this.handlers.whileSuspended(() => process.kill(0, 'SIGTSTP'));
    this.open();
  }
}
