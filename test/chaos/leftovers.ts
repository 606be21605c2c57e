// The last audit, of the whole deployment, once every run has ended.
import { setTimeout as sleep } from 'node:timers/promises';
import { processesOf, supervisorsOf, tracesOf } from './traces.js';

/** What is still there at the time `until` is a failure. */
export async function auditLeftovers(stack, callers, tally, until) {
  const deleted = callers.filter(({ run }) => run.isDeleted);
  const orphans = () => [
    ...callers.flatMap(({ run }) => processesOf(run).map((process) => `${run.name}: ${process}`)),
    ...supervisorsOf(stack).map(({ folder }) => `the supervisor of ${folder}`),
  ];
  const isClear = (keys) => deleted.every(({ run }) => tracesOf(stack, run, keys).length === 0) && !orphans().length;
  let keys = await stack.storedKeys();
  for (; !isClear(keys) && Date.now() < until; keys = await stack.storedKeys()) await sleep(1000);
  for (const caller of deleted) caller.checkDeleted(keys);
  for (const orphan of orphans()) tally.fail('orphan processes', orphan);
  for (const fault of stack.models.flatMap(({ faults }) => faults)) tally.fail('invalid model requests', fault);
  for (const { name, crashes } of stack.roles)
    for (const crash of crashes) tally.fail('crashes of our own', `${name}: ${crash}`);
}
