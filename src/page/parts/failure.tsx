import type { VNode } from 'preact';
import { MeanwhileError } from '../../client/index.js';
import { messageOf } from '../../support/errors.js';
import { isLasting, isUnreachable } from '../errors.js';
import { Empty } from './empty.js';

/** In place of what could not be loaded. */
export function Failure({ error }: { error: unknown }): VNode {
  const code = error instanceof MeanwhileError ? error.code : undefined;
  const message = messageOf(error);
  if (isUnreachable(error))
    return <Empty title="The server does not answer">Check that it is running. This page keeps trying.</Empty>;
  if (code === 'forbidden')
    return (
      <Empty title="Your token does not reach this">
        {message} Ask for a link to it, or sign out and use another token.
      </Empty>
    );
  if (code === 'not_found')
    return <Empty title="Not found">{message} Check the link; it may also have been deleted.</Empty>;
  return (
    <Empty title="That could not be loaded">
      {message} {!isLasting(error) && 'This page keeps trying.'}
    </Empty>
  );
}
