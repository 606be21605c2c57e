import type { ComponentChildren, TargetedSubmitEvent, VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { messageOf } from '../../support/errors.js';
import { isUnreachable } from '../errors.js';

/** By name, with that of the button which was pressed. A field that was left empty is missing. */
export type Values = Partial<Record<string, string>>;

interface Props {
  /** `id` stays the same while the same values are tried again: an answer may have been lost on its way back. */
  onSubmit(values: Values, id: string): Promise<unknown>;
  children: ComponentChildren;
}

/** Over plain HTTP, only localhost has `randomUUID`. */
function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** Everything that acts is one of these. It is sent once at a time, and a failure shows and loses nothing typed. */
export function Form({ onSubmit, children }: Props): VNode {
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: unknown }>({});
  const ids = useRef(new Map<string, string>()).current;

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const form = event.currentTarget;
    if (isBusy) return;
    setState({ isBusy: true });
    try {
      const given = [...new FormData(form, event.submitter)].filter(([, value]) => value !== '');
      const key = JSON.stringify(given);
      const id = ids.get(key) ?? newId();
      ids.set(key, id);
      await onSubmit(Object.fromEntries(given) as Values, id);
      ids.clear();
      form.reset();
      setState({});
    } catch (error) {
      setState({ error });
    }
  }

  return (
    <form class="stack" aria-busy={isBusy} onSubmit={submit}>
      {children}
      {error !== undefined && (
        <p class="notice bad" role="alert">
          {isUnreachable(error) ? 'The server did not answer. Try again when it is back.' : messageOf(error)}
        </p>
      )}
    </form>
  );
}
