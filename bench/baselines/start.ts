import { join } from 'node:path';
import { execaNode } from 'execa';
import { cleanEnv } from '../../test/support/server-process.js';
import { scripted } from '../rig.js';

async function prefixOf(stack) {
  let prefix;
  await stack.run(
    scripted((_call, { body: { system, tools } }) => {
      prefix = { system, tools };
      return 'Done.';
    }),
  );
  return prefix;
}

/** Starts that file of this folder. It asks the stack's scripted model, with the stack's system prompt and tools. */
export async function startBaseline(name, stack) {
  const child = execaNode(join(import.meta.dirname, `${name}.ts`), [JSON.stringify(await prefixOf(stack))], {
    nodeOptions: ['--import', 'tsx'],
    env: cleanEnv(stack.model.env),
    extendEnv: false,
    buffer: false,
    stderr: 'inherit',
    reject: false,
  });
  const stop = () => child.kill() && child;
  const baseline = {
    pid: child.pid,
    run: (...jobs) => Promise.all([child.getOneMessage(), child.sendMessage(jobs.map(({ model }) => model))]),
    [Symbol.asyncDispose]: stop,
  };
  await child.getOneMessage();
  return baseline;
}
