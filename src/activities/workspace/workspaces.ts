import { mkdir } from 'node:fs/promises';
import { relative } from 'node:path';
import type { WorkspaceSource } from '../../contract/requests.js';
import type { RunStore } from '../../store/run-store.js';
import { KeyedMutex } from '../../support/keyed-mutex.js';
import { clip } from '../../support/text.js';
import { isWithin, openRegularFile, refusalReason, resolveInside } from '../files/confined-path.js';
import { type Prepared, type RunFolder, type RunnerHome, removeTree } from '../run-folder.js';
import { Baseline } from './baseline.js';
import type { Git } from './git.js';
import { allowedFolder, clone, writeFiles } from './sources.js';

const MAX_INSTRUCTIONS_CHARACTERS = 100_000;

const REBUILT =
  'The workspace was removed while the run was at rest, and has been rebuilt from its source and your changes. Ignored files (dependencies, build output), your commits and old task output are gone.';

export interface WorkspaceSettings {
  dataDir: string;
  workspaceRoots: string[];
}

/** The life of the workspaces on one runner. */
export class Workspaces {
  readonly #turns = new KeyedMutex();

  constructor(
    readonly home: RunnerHome,
    private readonly git: Git,
    private readonly settings: WorkspaceSettings,
  ) {}

  /** Does nothing where the workspace is there. `activity` lets a retry return the same note. */
  prepare(data: RunStore, activity: string, cancelSignal: AbortSignal): Promise<string | undefined> {
    return this.#turns.run(data.root, async () => {
      const folder = this.home.of(data.run);
      const { note } = folder.prepared ?? (await this.#build(data, folder, activity, cancelSignal));
      return note?.forActivity === activity ? note.text : undefined;
    });
  }

  /** Nothing where the workspace has not been prepared yet. */
  diff(data: RunStore): Promise<Buffer | undefined> {
    return this.#turns.run(data.root, () => this.#diff(data));
  }

  /** Frees the disk of a run at rest, keeping its diff in the store. `isDue` is asked when no one else can prepare it. */
  retire(data: RunStore, isDue: () => Promise<boolean>): Promise<void> {
    return this.#turns.run(data.root, async () => {
      if (!(await isDue())) return;
      const patch = await this.#diff(data);
      if (patch) await data.write('final-diff', { patch: await data.putBlob(patch), removedAt: Date.now() });
      await this.home.of(data.run).remove();
    });
  }

  remove(data: RunStore): Promise<void> {
    return this.#turns.run(data.root, () => this.home.of(data.run).remove());
  }

  async #diff(data: RunStore): Promise<Buffer | undefined> {
    const folder = this.home.of(data.run);
    const { prepared } = folder;
    if (prepared) return new Baseline(this.git, folder.baseline, prepared.workspace).diff(prepared.baseTree);
    const saved = await data.find('final-diff');
    return saved && data.getBlob(saved.patch);
  }

  async #build(data: RunStore, folder: RunFolder, activity: string, cancelSignal: AbortSignal): Promise<Prepared> {
    const [source, origin, saved] = await Promise.all([
      data.read('workspace'),
      data.find('origin'),
      data.find('final-diff'),
    ]);
    // An earlier attempt may have left half of one.
    await removeTree(folder.path);
    await mkdir(folder.ownWorkspace, { recursive: true });

    const { dataDir, workspaceRoots } = this.settings;
    const workspace = source.path ? await allowedFolder(source.path, workspaceRoots, dataDir) : folder.ownWorkspace;
    if (source.files) await writeFiles(workspace, source.files);
    const commit =
      source.git &&
      (await clone(
        this.git,
        workspace,
        { ...source.git, ref: (saved && origin?.commit) || source.git.ref },
        cancelSignal,
      ));

    const baseline = new Baseline(this.git, folder.baseline, workspace);
    const baseTree = await baseline.record(
      kindOf(source),
      isWithin(workspace, dataDir) ? relative(workspace, dataDir) : undefined,
    );
    const isRebuilt = saved && !source.path;
    if (isRebuilt) await baseline.apply(await data.getBlob(saved.patch));
    else await data.write('origin', { commit, instructions: await readInstructions(workspace) });

    const prepared = { workspace, baseTree, note: isRebuilt ? { text: REBUILT, forActivity: activity } : undefined };
    folder.markPrepared(prepared);
    return prepared;
  }
}

function kindOf({ files, git, path }: WorkspaceSource): 'nothing' | 'files' | 'clone' | 'folder' {
  if (git) return 'clone';
  if (path) return 'folder';
  return files && Object.keys(files).length > 0 ? 'files' : 'nothing';
}

async function readInstructions(workspace: string): Promise<string | undefined> {
  try {
    const file = await openRegularFile(workspace, await resolveInside(workspace, 'AGENTS.md'));
    const { buffer, bytesRead } = await file
      .read(Buffer.alloc(4 * MAX_INSTRUCTIONS_CHARACTERS + 4))
      .finally(() => file.close());
    return clip(new TextDecoder().decode(buffer.subarray(0, bytesRead)), MAX_INSTRUCTIONS_CHARACTERS);
  } catch (error) {
    if (refusalReason(error)) return undefined;
    throw error;
  }
}
