// Finds or fetches the `temporal` program, which holds the embedded server.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { execa } from 'execa';
import which from 'which';
import { messageOf, UsageError } from '../support/errors.js';

const CONDA_PACKAGE = 'temporalio-cli>=1.7,<2';

type Progress = (message: string) => void;

async function fromConda(conda: string, scratch: string): Promise<string> {
  const prefix = join(scratch, 'env');
  const args = [
    'create',
    '--yes',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
    CONDA_PACKAGE,
  ];
  await execa(conda, args, { stdin: 'ignore', stdout: process.stderr.isTTY ? 2 : 'pipe' });
  return join(prefix, 'bin', 'temporal');
}

/** The SDK downloads the program only on the way to starting it. */
async function fromSdk(downloadDir: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const environment = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'cached-download', downloadDir } },
  });
  await environment.teardown();
  const [name = ''] = await readdir(downloadDir);
  return join(downloadDir, name);
}

export async function findTemporalCli(configured: string | undefined, progress: Progress): Promise<string> {
  const found = await which(configured ?? 'temporal', { nothrow: true });
  if (found) return found;
  if (configured) throw new UsageError(`MEANWHILE_TEMPORAL_CLI is ${configured}, which is not a program.`);

  const { cache } = envPaths('meanwhile', { suffix: '' });
  const cached = join(cache, 'temporal');
  if (existsSync(cached)) return cached;

  const condas = await Promise.all(['micromamba', 'mamba', 'conda'].map((name) => which(name, { nothrow: true })));
  const conda = condas.find(Boolean);
  progress(
    `getting the Temporal server ${conda ? 'from conda-forge' : "with Temporal's SDK"} (once, about 50 MB) into ${cache}`,
  );
  await mkdir(cache, { recursive: true });
  // Moved into place only when whole, so that a cut download or a second process does no harm.
  const scratch = await mkdtemp(join(cache, 'download-'));
  try {
    await rename(await (conda ? fromConda(conda, scratch) : fromSdk(scratch)), cached);
    return cached;
  } catch (error) {
    throw new UsageError(
      `Could not get the Temporal server: ${messageOf(error)}\nInstall the Temporal CLI so that \`temporal\` is on PATH, or set TEMPORAL_ADDRESS.`,
    );
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
