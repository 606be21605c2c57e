// Makes a checkout runnable: installs and builds whatever is missing or out of date.
// It runs before any dependency exists, so it uses Node alone.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function step(label, program, args) {
  console.error(`meanwhile: ${label}`);
  const { status } = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// As npm's `prepare` hook it runs inside an install, which has seen to the lock file itself.
const lockChanged =
  !process.argv.includes('--build-only') &&
  changedAt('package-lock.json') > changedAt('node_modules/.package-lock.json');

if (lockChanged || !existsSync('node_modules/typescript')) {
  // The flags undo what an outer `npm install --global` or `--omit=dev` passes down.
  const flags = ['--global=false', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  step('installing dependencies (about a minute)', 'npm', ['ci', ...flags]);
}

const sources = readdirSync('src', { recursive: true }).map((path) => join('src', path));
const builtAt = changedAt('dist/workflow-bundle.js');
if ([...sources, 'package-lock.json'].some((path) => changedAt(path) > builtAt)) {
  step('building', process.execPath, ['scripts/build.mjs']);
}
