// The starting state lives in a git directory of our own, so the diff is right whatever the model does
// to the workspace's .git, and nothing in the workspace's git settings is ever run.
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { unlessMissing } from '../../support/errors.js';
import { type Git, GitFailure } from './git.js';

const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
const SETTINGS = [
  'repositoryformatversion = 0',
  'filemode = true',
  'safecrlf = false',
  'excludesFile = /dev/null',
  'attributesFile = /dev/null',
];
/** A command can leave something that git would wait on for ever, such as a pipe named .gitignore. */
const TIMEOUT_MS = 180_000;
const STAGED_EDITS = `.meanwhile-${'[0-9a-f]'.repeat(16)}-*`;

/** Paths are bytes, not always UTF-8: Latin-1 carries them through unchanged. */
const toPaths = (output: Buffer): string[] => output.toString('latin1').split('\0').filter(Boolean);
const fromPaths = (paths: string[]): Buffer => Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');

export class Baseline {
  constructor(
    private readonly git: Git,
    private readonly gitDir: string,
    private readonly workspace: string,
  ) {}

  /** What `git init` would make, without the process. `excluded` are paths in the workspace that are never looked at. */
  create(excluded: string[], ignoreRules: string[]): void {
    for (const folder of ['objects', 'later-objects/info', 'refs', 'info'])
      mkdirSync(join(this.gitDir, folder), { recursive: true });
    const files = {
      HEAD: ['ref: refs/heads/main'],
      config: ['[core]', ...SETTINGS],
      'info/exclude': [
        ...ignoreRules,
        STAGED_EDITS,
        ...excluded.map((path) => `/${path.replace(/[\\*?[ ]/g, '\\$&')}`),
      ],
      'later-objects/info/alternates': ['../objects'],
    };
    for (const [name, lines] of Object.entries(files)) writeFileSync(join(this.gitDir, name), `${lines.join('\n')}\n`);
  }

  /** Records the workspace as it is, and returns that tree. `readable` is what its own git needs. */
  async record(from: 'nothing' | 'files' | 'clone' | 'folder', readable = [this.workspace]): Promise<string> {
    if (from === 'nothing') return EMPTY_TREE;
    const own = join(this.workspace, '.git');
    if (from === 'clone') {
      // Hard links cost nothing, and survive an `rm -rf .git`.
      await execa('cp', ['-al', join(own, 'objects'), this.gitDir]);
      await unlessMissing(cp(join(own, 'index'), join(this.gitDir, 'index'), { preserveTimestamps: true }));
    } else {
      if (from === 'folder') await this.#trackWhatItTracks(readable);
      await this.#stageChanges(from === 'files');
    }
    const tree = (await this.#run(['write-tree'])).toString().trim();
    writeFileSync(join(this.gitDir, 'recorded'), '');
    return tree;
  }

  /** For a git directory whose objects have been restored. */
  async reopen(baseTree: string): Promise<void> {
    await this.#run(['read-tree', baseTree]);
    writeFileSync(join(this.gitDir, 'recorded'), '');
  }

  /** A patch from `baseTree` to the workspace as it is, which `git apply` takes. */
  async diff(baseTree: string): Promise<Buffer> {
    // A command may have removed the workspace itself.
    mkdirSync(this.workspace, { recursive: true });
    // One git at a time works here, so a lock can only be one that a crash left.
    rmSync(join(this.gitDir, 'index.lock'), { force: true });
    const staged = (): Promise<Buffer> =>
      this.#run(['diff-index', '--cached', '--patch', '--binary', '--no-ext-diff', '--no-textconv', baseTree]);
    try {
      // One pass over the files, and right unless it meets a new repository or something that it cannot read.
      await this.#run(['add', '--all']);
      const patch = await staged();
      if (!patch.includes('\nnew file mode 160000\n')) return patch;
      await this.#run(['read-tree', '--reset', baseTree]);
    } catch (error) {
      if (!(error instanceof GitFailure)) throw error;
    }
    await this.#stageChanges(false);
    return staged();
  }

  /** The paths that are not ignored, as of the last diff. A folder is listed only where it holds none of the others. */
  async paths(): Promise<string[]> {
    return toPaths(await this.#run(['ls-files', '-z', '--cached', '--others', '--directory', '--exclude-standard']));
  }

  /** Each file that is not ignored, with those that have been removed since the last diff. */
  async files(): Promise<string[]> {
    return toPaths(await this.#run(['ls-files', '-z', '--cached', '--others', '--exclude-standard']));
  }

  /** A tracked file counts even where .gitignore names it. */
  async #trackWhatItTracks(readable: string[]): Promise<void> {
    const args = ['-c', 'core.fsmonitor=false', 'ls-files', '-z', '--cached', '--ignored', '--exclude-standard'];
    const bounds = { readable, writable: [] };
    await this.#add(toPaths(await this.git(args, { cwd: this.workspace, bounds }).catch(() => Buffer.alloc(0))));
  }

  /** `git add --all`, except that a nested repository counts as plain files and not as a submodule. */
  async #stageChanges(withIgnored: boolean): Promise<void> {
    const listOthers = ['ls-files', '-z', '--others', ...(withIgnored ? [] : ['--exclude-standard'])];
    const listChanged = ['diff-files', '-z', '--name-status', '--ignore-submodules=all'];
    for (const opened = new Set<string>(); ; ) {
      const [changes = [], others = []] = (
        await Promise.all([listChanged, listOthers].map((args) => this.#run(args)))
      ).map(toPaths);
      const repositories = others.filter((path) => path.endsWith('/') && !opened.has(path));
      if (repositories.length === 0) {
        const changed = (isGone: boolean): string[] =>
          changes.filter((_, index) => index % 2 === 1 && (changes[index - 1] === 'D') === isGone);
        // Removed first: a path may have turned from a file into a folder, or into a link.
        if (changed(true).length > 0)
          await this.#run(['update-index', '-z', '--force-remove', '--stdin'], fromPaths(changed(true)));
        return this.#add([...changed(false), ...others.filter((path) => !path.endsWith('/'))]);
      }
      // git looks inside a folder that has an entry. The entry then counts as deleted.
      const entries = repositories.map((path) => `100644 ${EMPTY_BLOB}\t${path}.meanwhile-placeholder`);
      await this.#run(['update-index', '-z', '--replace', '--index-info'], fromPaths(entries));
      for (const path of repositories) opened.add(path);
    }
  }

  /** git gives up on all the paths for one that it cannot read, such as a pipe. That one is left as it was. */
  async #add(paths: string[]): Promise<void> {
    if (paths.length === 0) return;
    try {
      await this.#run(['update-index', '-z', '--add', '--remove', '--replace', '--stdin'], fromPaths(paths));
    } catch (error) {
      if (
        !(error instanceof GitFailure && /Unable to process path/.test(error.message)) ||
        /No space/.test(error.message)
      )
        throw error;
      if (paths.length === 1) return;
      await this.#add(paths.slice(0, paths.length >> 1));
      await this.#add(paths.slice(paths.length >> 1));
    }
  }

  #run(args: string[], input?: Uint8Array): Promise<Buffer> {
    const { gitDir, workspace } = this;
    // What is staged after the start is kept apart, so that a save need not upload it a second time.
    const objects = join(gitDir, existsSync(join(gitDir, 'recorded')) ? 'later-objects' : 'objects');
    const env = {
      GIT_DIR: gitDir,
      GIT_WORK_TREE: workspace,
      GIT_OBJECT_DIRECTORY: objects,
      GIT_CONFIG_GLOBAL: '/dev/null',
      GIT_CONFIG_NOSYSTEM: '1',
    };
    return this.git(args, {
      cwd: workspace,
      env,
      input,
      timeout: TIMEOUT_MS,
      bounds: { readable: [workspace], writable: [gitDir] },
    });
  }
}
