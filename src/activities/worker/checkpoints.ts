// Checkpoints are taken from here, and not by the workflow, so that a step costs no further activity.
import { performance } from 'node:perf_hooks';
import type { Logger } from 'pino';
import type { InputOf } from '../../domain/activities.js';
import type { Save, SaveAfterTurn } from '../../domain/checkpoints.js';
import type { Placement } from '../../domain/run-config.js';
import type { RunStore } from '../../store/run-store.js';
import { removeIfDeleted } from '../harness.js';

/** A model that answers sooner leaves no time for a save, which would then only slow the next call. */
const DELAY_MS = 100;
/** On a busy machine a save takes its time from other runs' steps. Only a long call is worth that. */
const BUSY_SHARE = 0.5;
const BUSY_DELAY_MS = 5000;

/** Reaches the run's runner. */
export type AskForSave = (data: RunStore, request: SaveAfterTurn, placement?: Placement) => Promise<Save | null>;

export class CheckpointTaker {
  constructor(
    private readonly askForSave: AskForSave,
    private readonly log: Logger,
  ) {}

  /** Takes the checkpoint of the turn before `call` beside it. The call never waits for that. */
  beside<T>(data: RunStore, call: InputOf<'callModel'>, answer: Promise<T>): Promise<T> {
    if (!call.checkpoint) return answer;
    const take = (): Promise<void> =>
      this.#take(data, call).catch((err: unknown) =>
        this.log.warn({ runId: data.run.id, err }, `turn ${call.turn - 1} has no checkpoint`),
      );
    const startedAt = Date.now();
    let before = performance.eventLoopUtilization();
    const timer = setInterval(() => {
      const isBusy = performance.eventLoopUtilization(before).utilization > BUSY_SHARE;
      before = performance.eventLoopUtilization();
      if (isBusy && Date.now() - startedAt < BUSY_DELAY_MS) return;
      clearInterval(timer);
      void take();
    }, DELAY_MS);
    return answer.finally(() => clearInterval(timer));
  }

  async #take(data: RunStore, { turn: next, head, input, checkpoint }: InputOf<'callModel'>): Promise<void> {
    const { placement, batch, running } = checkpoint ?? {};
    const [turn, at] = [next - 1, Date.now()];
    // Also where the turn has its checkpoint: the next save is then a small one.
    const save = await this.askForSave(data, { afterTurn: turn, isQuiet: !running }, placement);
    if (!save) return this.log.debug({ runId: data.run.id }, `turn ${turn} has no checkpoint: a change came first`);
    if (turn > 0) {
      const { messages: _, ...untold } = input;
      await data.create(`checkpoints/${turn}`, { turn, at, head, untold, batch, running, save });
    } else {
      // With a save, the start no longer depends on a remote. But a setup may have changed it, and ended, by now.
      const [start, { setup }] = await Promise.all([data.find('checkpoints/0'), data.read('spec')]);
      if (start && !start.save && !setup) await data.write('checkpoints/0', { ...start, save });
    }
    await removeIfDeleted(data);
  }
}
