// What a person at a terminal says to the run that is shown.
import { randomUUID } from 'node:crypto';
import { styleText } from 'node:util';
import type { MeanwhileClient } from '../client/client.js';
import type { PendingCall } from '../contract/responses.js';
import { messageOf } from '../support/errors.js';
import { isInBackground } from '../support/processes.js';
import { preview } from '../support/text.js';
import { printable } from './format.js';
import { MessageLine } from './message-line.js';
import { answerTo } from './questions.js';
import type { Screen } from './screen.js';

const APPLY = '/apply';
const SAY = '/say ';

export function canConverse(): boolean {
  const { stdin, stdout, env } = process;
  // A job in the background is stopped if it takes the keyboard.
  return stdin.isTTY && stdin.readable && stdout.isTTY && env.TERM !== 'dumb' && !isInBackground();
}

export class Conversation {
  readonly #line = new MessageLine({
    onEnter: (text) => this.#enter(text),
    onEnd: () => this.leave(),
    onChange: () => this.#refresh(),
    whileSuspended: (suspend) => {
      this.screen.pause();
      suspend();
      this.screen.resume();
    },
  });
  /** By id: messages that the run has not taken yet. */
  readonly #unread = new Map<string, string>();
  /** Oldest first. */
  #questions: PendingCall[] = [];
  /** What the line answers. It changes only while the line is empty, so what is half typed keeps its meaning. */
  #answering: PendingCall | undefined;
  #sending = Promise.resolve();
  #hasSent = false;
  #hasLeft = false;
  /** Set while the run has ended, and the person is asked what comes next. */
  #choose: ((choice: 'talk' | 'apply' | 'leave') => void) | undefined;

  constructor(
    private readonly client: MeanwhileClient,
    private readonly runId: string,
    private readonly screen: Screen,
    /** Where there is a repository to apply the work to. */
    private readonly apply?: () => Promise<unknown>,
  ) {
    screen.footer = () => this.#footer();
    this.#line.open();
  }

  get isAtEnd(): boolean {
    return this.#choose !== undefined;
  }

  noteRead(messageId: string): void {
    this.#unread.delete(messageId);
  }

  addQuestion(question: PendingCall): void {
    this.#questions.push(question);
    this.#refresh();
  }

  dropQuestion(taskId: string): void {
    this.#questions = this.#questions.filter((question) => question.taskId !== taskId);
    this.#refresh();
  }

  /** Hands the keyboard to `work`, once the person has paused. No key that came before reaches it. */
  async aside(work: () => Promise<unknown>): Promise<void> {
    await this.#line.typingPause();
    this.#line.close();
    try {
      await work();
    } finally {
      if (!this.#hasLeft) this.#line.open();
    }
  }

  /** For a run that has ended: whether a message has continued it. One may have been on its way as it ended. */
  async goesOn(): Promise<boolean> {
    for (;;) {
      await this.#sending;
      if (this.#hasSent) {
        this.#hasSent = false;
        return true;
      }
      this.#unread.clear();
      if (this.#hasLeft) return false;
      const choice = await new Promise((resolve) => {
        this.#choose = resolve;
        this.screen.redrawSoon();
      });
      this.#choose = undefined;
      if (choice === 'apply') await this.aside(() => this.#applyWork());
    }
  }

  leave(): void {
    this.#hasLeft = true;
    this.#line.close();
    this.#choose?.('leave');
  }

  async #applyWork(): Promise<void> {
    this.screen.pause();
    await this.apply?.().catch((error: unknown) => console.error(`meanwhile: ${printable(messageOf(error))}`));
    this.screen.resume();
  }

  #enter(text: string): void {
    if (text.trim() === APPLY) {
      if (!this.apply) this.#warn('There is no git repository here to apply the work to.');
      else if (this.#choose) this.#choose('apply');
      else this.#warn('The work can be applied once the run has ended.');
    } else if (this.#answering && text.trim() && !text.startsWith(SAY)) this.#answer(this.#answering, text);
    else if (text.trim()) {
      this.#send(text.startsWith(SAY) ? text.slice(SAY.length) : text);
      this.#choose?.('talk');
      this.#choose = undefined;
    } else if (this.#choose) this.leave();
  }

  #refresh(): void {
    if (this.#line.isEmpty) this.#answering = this.#questions[0];
    this.screen.redrawSoon();
  }

  #answer(question: PendingCall, text: string): void {
    this.dropQuestion(question.taskId);
    this.#sending = this.#sending.then(() =>
      this.client.answer(this.runId, question.taskId, { output: answerTo(question, text) }).catch((error: unknown) => {
        this.#answering = undefined;
        this.#line.insert(text);
        this.#warn(`Not taken as an answer: ${messageOf(error)} Enter sends it as a message.`);
      }),
    );
  }

  #send(text: string): void {
    const id = randomUUID();
    this.#unread.set(id, text);
    this.#sending = this.#sending.then(async () => {
      try {
        await this.client.sendMessage(this.runId, { id, text });
        this.#hasSent = true;
      } catch (error) {
        this.#unread.delete(id);
        this.#line.insert(text);
        this.#warn(`Not sent: ${error instanceof TypeError ? 'the server cannot be reached.' : messageOf(error)}`);
      }
    });
  }

  #warn(text: string): void {
    this.screen.print(styleText('yellow', `! ${printable(text)}`));
  }

  #footer(): string[] {
    if (!this.#line.isOpen) return [];
    const unread = [...this.#unread.values()].map((text) =>
      styleText('dim', `  waiting to be read: ${preview(text, 56)}`),
    );
    const atEnd = `Type to go on${this.apply ? `, ${APPLY} to bring the work here` : ''}, or Enter to leave`;
    const { taskId } = this.#answering ?? {};
    if (!taskId) return [...unread, this.#line.draw(this.isAtEnd ? atEnd : 'Type to send a message')];
    return [
      ...unread,
      styleText('yellow', `  answering ${taskId}`),
      this.#line.draw(`Your answer, or ${SAY}and a message`),
    ];
  }
}
