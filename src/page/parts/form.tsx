import type { ComponentChildren, TargetedSubmitEvent, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../support/errors.js';
import { isUnreachable } from '../errors.js';

/** By name, with that of the button which was pressed. A field that was left empty is missing. */
export type Values = Partial<Record<string, string>>;

interface Props {
  onSubmit(values: Values): Promise<unknown>;
  children: ComponentChildren;
}

/** Everything that acts is one of these. It is sent once at a time, and a failure shows and loses nothing typed. */
export function Form({ onSubmit, children }: Props): VNode {
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: unknown }>({});

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const form = event.currentTarget;
    if (isBusy) return;
    setState({ isBusy: true });
    try {
      const given = [...new FormData(form, event.submitter)].filter(([, value]) => value !== '');
      await onSubmit(Object.fromEntries(given) as Values);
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
