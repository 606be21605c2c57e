import type { VNode } from 'preact';
import { linkTo } from '../../route.js';

/** A sub-agent's approvals and calls have its run's id before their own. */
export function Asker({ id }: { id: string }): VNode {
  const [, run] = /^(.+):/.exec(id) ?? [];
  return run ? <a href={linkTo({ run })}>A sub-agent</a> : <span>The agent</span>;
}
