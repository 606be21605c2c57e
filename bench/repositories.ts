import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { range } from './rig.js';

export const git = (cwd, ...args) =>
  execa('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0', ...args], { cwd });

export async function makeRepository(folder, files) {
  for (const index of range(files)) {
    if (index % 100 === 0) mkdirSync(join(folder, `d${index / 100}`), { recursive: true });
    writeFileSync(
      join(folder, `d${Math.floor(index / 100)}`, `f${index}.txt`),
      `file ${index}\n${`line of ${crypto.randomUUID()}\n`.repeat(20)}`,
    );
  }
  for (const args of [['init'], ['add', '.'], ['commit', '--quiet', '-m', 'Start'], ['repack', '-adq']])
    await git(folder, ...args);
}
