// What each chaos run does. A crash may repeat a model call, so a reply depends only on the run and the turn.
import { createHash } from 'node:crypto';
import { bash, say, thinking, toolCall } from '../../src/testing/replies.js';

const TURNS = 5;

/** A number from 0 up to 1 that depends only on its arguments. */
export function draw(...key) {
  return createHash('sha256').update(key.join('/')).digest().readUInt32BE() / 2 ** 32;
}

export function commandsOf(runId, turn) {
  return Array.from({ length: 1 + Math.floor(draw(runId, turn) * 3) }, (_, index) => {
    const token = `cmd-${turn}-${index}`;
    const exitCode = draw(runId, token, 'exit') < 0.3 ? 3 + index : 0;
    const seconds = (draw(runId, token, 'time') ** 2 * 6).toFixed(2);
    const manner = [{}, { run_in_background: false }, { run_in_background: true }, { lock: 'shared' }][
      Math.floor(draw(runId, token, 'how') * 4)
    ];
    const leftover = draw(runId, token, 'leaves') < 0.1 ? 'setsid sleep 3000 & ' : '';
    return {
      token,
      exitCode,
      call: bash(
        `echo ${token} >> ledger; ${leftover}sleep ${seconds}; echo ${token}-output; exit ${exitCode}`,
        manner,
      ),
    };
  });
}

export const allCommandsOf = (runId) => Array.from({ length: TURNS }, (_, turn) => commandsOf(runId, turn)).flat();

export const FILES = { edits: 'END', ledger: '' };
export const EXPECTED_EDITS = `${'edit '.repeat(TURNS)}END`;

export function script({ prompt: runId, turn }) {
  if (turn >= TURNS) return 'Nothing more to do.';
  const edit = toolCall('edit_file', { path: 'edits', old_text: 'END', new_text: 'edit END' });
  return [thinking(`Turn ${turn}.`), say('Next.'), edit, ...commandsOf(runId, turn).map(({ call }) => call)];
}
