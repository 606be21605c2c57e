import type { VNode } from 'preact';
import type { DurableEvent } from '../../../client/index.js';
import { Form } from '../../parts/form.js';
import { hasEarlier, lastIdOf, PAGE_SIZE, type RunLog } from '../run-log.js';

interface Props {
  log: RunLog;
  /** Those that the timeline shows. */
  events: DurableEvent[];
  loadEarlier(): Promise<void>;
  /** Is given the id of the last event to show, or Infinity to follow the run. */
  onMove(throughId: number): void;
}

export function Pager({ log, events, loadEarlier, onMove }: Props): VNode | null {
  const [firstId, lastId] = [events[0]?.id ?? 1, events.at(-1)?.id ?? 0];
  if (lastIdOf(log) <= PAGE_SIZE) return null;
  const turns = events.flatMap((event) => ('turn' in event ? event.turn : []));

  async function goBack(): Promise<void> {
    if (hasEarlier(log) && log.events.findIndex(({ id }) => id === firstId) < PAGE_SIZE) await loadEarlier();
    onMove(Math.max(PAGE_SIZE, firstId - 1));
  }

  const goOn = (): void => onMove(lastId + PAGE_SIZE < lastIdOf(log) ? lastId + PAGE_SIZE : Infinity);
  return (
    <Form onSubmit={goBack}>
      <div class="row spread">
        <button type="submit" disabled={firstId === 1}>
          Earlier
        </button>
        {turns.length > 0 && (
          <h2>
            Turns {turns[0]} to {turns.at(-1)}
          </h2>
        )}
        <button type="button" disabled={lastId === lastIdOf(log)} onClick={goOn}>
          Later
        </button>
      </div>
    </Form>
  );
}
