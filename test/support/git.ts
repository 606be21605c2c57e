import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execaSync } from 'execa';
import { scratchFolder } from './harness.js';

export const GIT_IDENTITY = {
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

export function git(cwd, args, input) {
  return execaSync('git', args, { cwd, input, env: { ...GIT_IDENTITY, GIT_CONFIG_GLOBAL: '/dev/null' } }).stdout;
}

export function commit(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  git(folder, ['add', '--all', '--force']);
  git(folder, ['commit', '--message', 'A change']);
  return git(folder, ['rev-parse', 'HEAD']);
}

export function repository(files) {
  const folder = scratchFolder();
  git(folder, ['init', '--initial-branch=main']);
  commit(folder, files);
  return folder;
}

export function bundleOf(folder, ...revisions) {
  const file = join(scratchFolder(), 'bundle');
  git(folder, ['bundle', 'create', file, ...revisions]);
  return readFileSync(file);
}
