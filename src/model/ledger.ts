// A run's attempts at model calls, numbered in the store. An activity can be cancelled, time out or die with its
// worker, so what it spent cannot travel only in its result. The workflow holds how many it has counted.
import type { Usage } from '../contract/responses.js';
import type { Spend } from '../domain/activities.js';
import type { Ref } from '../domain/ids.js';
import { addUsage, NO_USAGE } from '../domain/usage.js';
import type { Attempt, RunStore } from '../store/run-store.js';

/** Gives the listener for one request's usage so far. An attempt may send another request after one is refused. */
export type NewMeter = () => (soFar: Usage) => void;

type Row = Attempt & { hasEnded?: boolean };

const SIGN_OF_LIFE_MS = 2000;
/** No longer than the heartbeat timeout, so a dead worker's attempt is past it by the time that Temporal retries. */
const PRESUMED_DEAD_MS = 5000;

async function readRow(data: RunStore, number: number): Promise<Row> {
  const end = await data.find(`attempt-ends/${number}`);
  return end ? { ...end, hasEnded: true } : { ...(await data.find(`attempt-starts/${number}`)) };
}

/** The attempts that the workflow has not counted. */
export class Ledger {
  readonly #rows: Row[] = [];

  private constructor(
    private readonly data: RunStore,
    private readonly counted: number,
  ) {}

  /** The first release's workflow gives no count, and could not take one. */
  static async open(data: RunStore, counted: number | undefined): Promise<Ledger> {
    const ledger = new Ledger(data, counted ?? (await data.highestIn('attempts')) ?? 0);
    while (await data.find(`attempts/${ledger.#next}`)) ledger.#rows.push(await readRow(data, ledger.#next));
    return ledger;
  }

  get #next(): number {
    return this.counted + this.#rows.length + 1;
  }

  get spend(): Spend {
    const paid = this.#rows.flatMap(({ usage }) => usage ?? []);
    return { usage: paid.reduce(addUsage, NO_USAGE), attemptsCounted: this.#next - 1, paidAttempts: paid.length };
  }

  get isSettled(): boolean {
    return this.#rows.every(({ hasEnded }) => hasEnded);
  }

  /** Whether a worker that Temporal has given up on is still getting the reply. */
  isBeingAnswered(question: string): boolean {
    return this.#rows.some(
      (row) => row.question === question && !row.hasEnded && Date.now() - (row.aliveAt ?? 0) < PRESUMED_DEAD_MS,
    );
  }

  replyTo(question: string): Ref | undefined {
    return this.#rows.find((row) => row.reply && row.question === question)?.reply;
  }

  /** `ask` reports usage as it learns of it, and returns the reply once that is in the store. */
  async attempt(question: string, ask: (newMeter: NewMeter) => Promise<Ref>): Promise<Ref> {
    while (!(await this.data.create(`attempts/${this.#next}`, true)))
      this.#rows.push(await readRow(this.data, this.#next));
    const number = this.#next;
    const row: Row = { question };
    this.#rows.push(row);
    // These writes matter only if this activity's own answer is lost, so their failure must not lose it.
    let noted = Promise.resolve();
    const note = (): void => {
      noted = noted
        .then(() => this.data.write(`attempt-starts/${number}`, { ...row, aliveAt: Date.now() }))
        .catch(() => {});
    };
    const signsOfLife = setInterval(note, SIGN_OF_LIFE_MS);
    try {
      row.reply = await ask(() => {
        const before = row.usage ?? NO_USAGE;
        return (soFar) => {
          const isFirst = !row.usage;
          row.usage = addUsage(before, soFar);
          if (isFirst) note();
        };
      });
      return row.reply;
    } finally {
      clearInterval(signsOfLife);
      await Promise.all([noted, this.data.create(`attempt-ends/${number}`, row).catch(() => {})]);
    }
  }
}
