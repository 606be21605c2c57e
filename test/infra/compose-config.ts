// docker-compose.yml as Compose resolves it. Shared by the tests and the containers script.
import { copyFile, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { TOKEN } from '../support/server-process.js';

export const ROOT = join(import.meta.dirname, '../..');
export const ROLES = ['api', 'worker', 'runner'];
export const SECRETS = {
  MEANWHILE_API_TOKEN: TOKEN,
  MEANWHILE_SECRET_KEY: 'made-up-secret-key-0123456789abcdef',
  POSTGRES_PASSWORD: 'made-up-postgres-password',
  S3_SECRET_KEY: 'made-up-s3-key',
  ANTHROPIC_API_KEY: 'made-up-model-key',
};

/** With `variables` as its `.env`. The caller's own `.env` and variables are left out. */
export async function composeConfig(variables) {
  const cwd = await mkdtemp(join(tmpdir(), 'meanwhile-compose-'));
  try {
    await copyFile(join(ROOT, 'docker-compose.yml'), join(cwd, 'docker-compose.yml'));
    await writeFile(
      join(cwd, '.env'),
      Object.entries(variables).map(([name, value]) => `${name}=${value}\n`),
    );
    const options = { cwd, env: { PATH: process.env.PATH }, extendEnv: false };
    const { stdout } = await execa('docker-compose', ['config', '--format', 'json'], options);
    return JSON.parse(stdout.replaceAll(cwd, ROOT));
  } finally {
    await rm(cwd, { recursive: true });
  }
}
