import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { execa } from 'execa';

const RELEASE = '8dd52a4ae5e42a9777c624823b6ded2b019f5997';

async function buildInto(folder) {
  const found = await execa('git', ['cat-file', '-e', RELEASE], { reject: false });
  if (found.failed) {
    throw new Error(
      `The first release is built from commit ${RELEASE}, which git does not find here. That needs a clone with the whole history: in a shallow one, run \`git fetch --unshallow\`.`,
    );
  }
  // Moved into place only when whole, so that a build that was cut short is never used.
  const scratch = await mkdtemp(`${folder}-`);
  try {
    await execa('git', ['archive', RELEASE], { buffer: false }).pipe('tar', ['-x', '-C', scratch]);
    // The release's own script, which installs from the release's own lock file.
    await execa(process.execPath, ['scripts/ready.mjs'], { cwd: scratch, stdio: ['ignore', 2, 2] });
    // Another checkout may have got there first.
    if (!existsSync(folder)) await rename(scratch, folder);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** The folder of the released commit, built once for each machine. */
export async function builtRelease() {
  const releases = join(envPaths('meanwhile', { suffix: '' }).cache, 'releases');
  const folder = join(releases, RELEASE);
  await mkdir(releases, { recursive: true });
  if (!existsSync(folder)) await buildInto(folder);
  return folder;
}

export default async function setup({ provide }) {
  provide('release', await builtRelease());
}
