// The starting state lives in a git directory of our own, so the diff is right whatever the model does
// to the workspace's .git, and nothing in the workspace's git settings is ever run.
import { existsSync } from 'node:fs';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { unlessMissing } from '../../support/errors.js';
import type { Git } from './git.js';

const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
const CONFIG =
  '[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\texcludesFile = /dev/null\n\tattributesFile = /dev/null\n\tsafecrlf = false\n';

/** Paths are bytes, not always UTF-8: Latin-1 carries them through unchanged. */
const toPaths = (output: Buffer): string[] => output.toString('latin1').split('\0').filter(Boolean);
const fromPaths = (paths: string[]): Buffer => Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');

export class Baseline {
  constructor(
    private readonly git: Git,
    private readonly gitDir: string,
    private readonly workspace: string,
  ) {}

  /** Records the workspace as it is, and returns that tree. `excluded` is a folder in it that is never looked at. */
  async record(from: 'nothing' | 'files' | 'clone' | 'folder', excluded?: string): Promise<string> {
    // What `git init` would make, without the process.
    for (const folder of ['objects', 'refs', 'info']) await mkdir(join(this.gitDir, folder), { recursive: true });
    await writeFile(join(this.gitDir, 'HEAD'), 'ref: refs/heads/main\n');
    await writeFile(join(this.gitDir, 'config'), CONFIG);
    await writeFile(
      join(this.gitDir, 'info/exclude'),
      `.meanwhile-*-*\n${excluded ? `/${excluded.replace(/[\\*?[ ]/g, '\\$&')}\n` : ''}`,
    );
    if (from === 'nothing') return EMPTY_TREE;

    const own = join(this.workspace, '.git');
    if (from === 'clone') {
      // Hard links cost nothing, and survive an `rm -rf .git`.
      await execa('cp', ['-al', join(own, 'objects'), this.gitDir]);
      await unlessMissing(cp(join(own, 'index'), join(this.gitDir, 'index'), { preserveTimestamps: true }));
    } else {
      if (from === 'folder' && existsSync(own)) await this.#trackWhatItTracks();
      await this.#stageChanges(from === 'files');
    }
    return (await this.#run(['write-tree'])).toString().trim();
  }

  /** A patch from `baseTree` to the workspace as it is, which `git apply` takes. */
  async diff(baseTree: string): Promise<Buffer> {
    // One git at a time works here, so a lock can only be one that a crash left.
    await rm(join(this.gitDir, 'index.lock'), { force: true });
    await this.#stageChanges(false);
    return this.#run(['diff-index', '--cached', '--patch', '--binary', '--no-ext-diff', '--no-textconv', baseTree]);
  }

  async apply(patch: Uint8Array): Promise<void> {
    if (patch.length > 0) await this.#run(['apply', '--whitespace=nowarn'], patch);
  }

  /** A tracked file counts even where .gitignore names it. */
  async #trackWhatItTracks(): Promise<void> {
    const args = ['-c', 'core.fsmonitor=false', 'ls-files', '-z', '--cached', '--ignored', '--exclude-standard'];
    const tracked = await this.git(args, { cwd: this.workspace }).catch(() => Buffer.alloc(0));
    await this.#update(toPaths(tracked));
  }

  /** `git add --all`, except that a nested repository counts as plain files and not as a submodule. */
  async #stageChanges(withIgnored: boolean): Promise<void> {
    const listOthers = ['ls-files', '-z', '--others', ...(withIgnored ? [] : ['--exclude-standard'])];
    const listChanged = ['diff-files', '-z', '--name-only', '--ignore-submodules=all'];
    for (const opened = new Set<string>(); ; ) {
      const [changed = [], others = []] = (
        await Promise.all([listChanged, listOthers].map((args) => this.#run(args)))
      ).map(toPaths);
      const repositories = others.filter((path) => path.endsWith('/') && !opened.has(path));
      if (repositories.length === 0) {
        // Removed first: a path may have turned from a file into a folder, or into a link.
        const gone = changed.length > 0 ? await this.#run([...listChanged, '--diff-filter=D']) : Buffer.alloc(0);
        if (gone.length > 0) await this.#run(['update-index', '-z', '--force-remove', '--stdin'], gone);
        const removed = new Set(toPaths(gone));
        return this.#update([
          ...changed.filter((path) => !removed.has(path)),
          ...others.filter((path) => !path.endsWith('/')),
        ]);
      }
      // git looks inside a folder that has an entry. The entry then counts as deleted.
      const entries = repositories.map((path) => `100644 ${EMPTY_BLOB}\t${path}.meanwhile-placeholder`);
      await this.#run(['update-index', '-z', '--replace', '--index-info'], fromPaths(entries));
      for (const path of repositories) opened.add(path);
    }
  }

  async #update(paths: string[]): Promise<void> {
    if (paths.length > 0)
      await this.#run(['update-index', '-z', '--add', '--remove', '--replace', '--stdin'], fromPaths(paths));
  }

  #run(args: string[], input?: Uint8Array): Promise<Buffer> {
    const env = {
      GIT_DIR: this.gitDir,
      GIT_WORK_TREE: this.workspace,
      GIT_CONFIG_GLOBAL: '/dev/null',
      GIT_CONFIG_NOSYSTEM: '1',
    };
    return this.git(args, { cwd: this.workspace, env, input });
  }
}
