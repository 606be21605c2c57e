import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { CLI, cleanEnv } from './server-process.js';

/** The command line in a real terminal, which `script` provides. `args` is read by a shell. */
export function inTerminal(args, env, options = {}) {
  const command = `'${process.execPath}' '${CLI}' ${args}`;
  const exited = execa('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    env: cleanEnv({ TERM: 'xterm', ...env }),
    extendEnv: false,
    reject: false,
    ...options,
  });
  onTestFinished(() => void exited.kill());
  let printed = '';
  exited.stdout.on('data', (chunk) => {
    printed += chunk;
  });
  /** Matches all that was ever drawn, also what has been erased since. */
  const shows = (pattern) => expect.poll(() => stripVTControlCharacters(printed)).toMatch(pattern);
  const type = (keys) => exited.stdin.write(keys);
  const answer = (id, keys) => shows(new RegExp(`${id}: [\\s\\S]*Allow it`)).then(() => type(keys));
  return { exited, shows, type, answer, printed: () => printed };
}
