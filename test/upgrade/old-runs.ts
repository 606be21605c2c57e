// Runs that the released build begins. Each function resolves once its run is at rest.
import { join } from 'node:path';
import { bash, gate, say, scratchFolder, thinking, toolCall } from '../support/harness.js';

export const SECRET = 'hunter2-of-the-old-run';

const background = (command, options) => bash(command, { run_in_background: true, ...options });
const scratchFile = () => join(scratchFolder(), 'file');
/** Prints "WORD-42", which the command's own text does not hold. */
const print = (word) => `echo ${word}-$((6 * 7))`;

/**
 * Answers by turn, so that a repeated request does no harm. Each reply has a thinking block, whose signature makes
 * the scripted model refuse a later request that changes anything before it.
 */
function script(...replies) {
  return ({ turn }) => {
    const reply = replies[turn] ?? 'Done.';
    return [thinking(`Turn ${turn}.`), ...(typeof reply === 'string' ? [say(reply)] : reply)];
  };
}

export async function endedWithSecret(app) {
  const ledger = scratchFile();
  const command = `echo "$DEPLOY_KEY" >> ${ledger}; echo "key $DEPLOY_KEY used"; cat kept.txt`;
  const run = await app.start(
    script(
      [bash(`${print('kept')} > kept.txt`), bash(command)],
      'First answer.',
      [toolCall('bash', { command }, 'again')],
      'Second answer.',
    ),
    { secrets: { DEPLOY_KEY: SECRET }, metadata: { ticket: 42 } },
  );
  await run.completes();
  return { run, ledger };
}

export async function waitingOnCommands(app) {
  const [build, lint, ledger] = [gate(), gate(), scratchFile()];
  const run = await app.start(
    script([
      background(`${print('begun')}; ${build.wait}; echo build >> ${ledger}; ${print('built')}`, { name: 'build' }),
      background(`echo test >> ${ledger}`, { name: 'test', after: ['build'] }),
      background(`echo ship >> ${ledger}`, { name: 'ship', after: ['test'] }),
      background(`${lint.wait}; ${print('unclean')}; exit 7`, { name: 'lint' }),
      background(`echo tag >> ${ledger}`, { name: 'tag', after: ['lint'] }),
    ]),
  );
  const [, lintShell] = await Promise.all([build.reached(), lint.reached(), run.reaches('waiting')]);
  return { run, build, lint, lintShell, ledger };
}

export async function awaitingApproval(app) {
  const ledger = scratchFile();
  const deploy = (place) => [bash(`echo ${place} >> ${ledger}; ${print(place)}`)];
  const run = await app.start(script(deploy('staging'), deploy('production')), { approvals: 'commands' });
  await run.reaches('needs_approval');
  return { run, ledger };
}

/** After a message it calls each released tool, on the files and tasks that it has from before. */
export async function aboutToUseEveryTool(app) {
  const [reader, server] = [gate(), gate()];
  const run = await app.start(
    script(
      [
        toolCall('write_file', { path: 'old.txt', content: 'colour: red\n' }),
        background(`cat > typed.txt; ${reader.wait}; ${print('read')}`, { name: 'reader', stdin: true }),
        background(`${print('serving')}; ${server.wait}`, { name: 'server' }),
      ],
      'Waiting.',
      [
        toolCall('read_file', { path: 'old.txt' }, 'read'),
        toolCall('edit_file', { path: 'old.txt', old_text: 'red', new_text: 'green' }),
        toolCall('write_file', { path: 'new.txt', content: 'size: large\n' }),
        toolCall('bash', { command: 'cat old.txt new.txt' }, 'bash'),
        toolCall('check_background', {}, 'list'),
        toolCall('check_background', { task_id: 'server' }, 'check'),
        toolCall('kill_background', { task_id: 'server' }),
        toolCall('write_stdin', { task_id: 'reader', text: 'typed\n', close: true }),
        toolCall('wait_background', { task_ids: ['reader'] }),
      ],
    ),
  );
  const [serverShell] = await Promise.all([server.reached(), run.reaches('waiting')]);
  return { run, reader, serverShell };
}

/** It takes enough steps to continue as new, both before its wait and after it. */
export async function continuedAsNew(app) {
  const [slow, ledger] = [gate(), scratchFile()];
  const steps = Array.from({ length: 30 }, (_, index) => String(index));
  const replies = steps.map((step) => [bash(`echo ${step} >> ${ledger}`)]);
  const run = await app.start(
    script([background(`${slow.wait}; ${print('slow')}`)], ...replies.slice(0, 15), 'Waiting.', ...replies.slice(15)),
  );
  await Promise.all([slow.reached(), run.reaches('waiting')]);
  return { run, slow, ledger, steps };
}
