import type { VNode } from 'preact';
import { messageOf } from '../../support/errors.js';
import { isUnreachable } from '../errors.js';

/** Above what was loaded earlier, while it cannot be kept up to date. */
export function Reconnecting({ error }: { error: unknown }): VNode | null {
  if (!error) return null;
  return (
    <p class="notice warn banner" role="status">
      Reconnecting… {isUnreachable(error) ? 'The server does not answer.' : messageOf(error)} This page catches up by
      itself.
    </p>
  );
}
