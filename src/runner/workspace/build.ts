// Makes a run's workspace on this runner: from its last save, or else from where the request said.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { WorkspaceSource } from '../../contract/requests.js';
import type { Save } from '../../domain/checkpoints.js';
import type { RunStore } from '../../store/run-store.js';
import { BASELINE, latestSave, readManifest, WORKSPACE } from '../../store/saved-workspace.js';
import type { Vault } from '../../store/vault.js';
import { readIfExists } from '../../support/atomic-file.js';
import { maskFor } from '../../support/mask.js';
import { FileError, type Place } from '../files/confined-path.js';
import { type RunFolder, removeTree } from '../run-folder.js';
import { SANDBOX_WORKSPACE } from '../sandbox/sandbox.js';
import type { Site } from '../sandbox/site.js';
import { allowedFolder, allowedRepository, type PathRules } from './allowed-paths.js';
import { Baseline } from './baseline.js';
import { clone } from './clone.js';
import { headOf } from './commits.js';
import { instructionsIn, shownInstructions } from './instructions.js';
import { outerIgnoreRules } from './outer-ignores.js';
import { pathsIn, repositoryAround } from './repository.js';
import { restoreTree } from './restore.js';
import { type SurveyTools, surveyWorkspace } from './survey.js';
import { unpack } from './unpack.js';

export interface WorkspaceTools extends SurveyTools {
  vault: Vault;
  rules: PathRules;
}

export interface Built extends Place, Site {
  baseTree: string;
  /** What a model that has worked in it before must know. */
  note: string;
}

function noteOn(save: Save | undefined, source: WorkspaceSource): string {
  const gone = 'Ignored files (dependencies, build output), the home and temp folders, and running processes are gone.';
  if (source.path) return 'The run has been taken up again in the same folder. Its earlier processes are gone.';
  if (save?.isFinal) return `The workspace has been restored as you left it. ${gone}`;
  const state = save
    ? `restored from its save of ${new Date(save.savedAt).toISOString()}`
    : 'made again from its source';
  return `The runner that held the workspace was lost, and the workspace has been ${state}. Changes after that may be lost: check your latest edits, and the effects of your latest commands. ${gone}`;
}

export async function buildWorkspace(
  data: RunStore,
  folder: RunFolder,
  tools: WorkspaceTools,
  cancelSignal: AbortSignal,
): Promise<Built> {
  const { git, sandbox, vault, rules } = tools;
  const [spec, source, origin, save] = await Promise.all([
    data.read('spec'),
    data.read('workspace'),
    data.find('origin'),
    latestSave(data),
  ]);
  const credentials = vault.open(data, spec);
  if (!spec.network && !sandbox.isOn) throw new FileError('network: false needs the sandbox, and this runner has none');

  const workspace = source.path ? await allowedFolder(source.path, rules) : folder.ownWorkspace;
  const secret = [...rules.ownFolders, ...sandbox.secret];
  const hidden = pathsIn(workspace, secret);
  const repository = source.path && sandbox.isOn ? await repositoryAround(workspace, { git, rules, secret }) : [];
  // An earlier attempt may have left half of one, and an earlier epoch a whole one.
  await folder.stopProcesses();
  await removeTree(folder.path);
  await mkdir(folder.ownWorkspace, { recursive: true });
  const visible = sandbox.settle(folder, { workspace, hidden, repository });
  const roots = [...new Set([workspace, visible, ...(sandbox.isOn ? [SANDBOX_WORKSPACE] : [])])];
  const place = { workspace, hidden, repository, roots };
  const gitReads = [...repository.map(({ path }) => path), workspace];
  const site = { git, folder, place };
  const baseline = new Baseline(site);
  baseline.create(source.path ? await outerIgnoreRules(workspace) : []);
  const note = noteOn(save, source);

  if (save) {
    const manifest = await readManifest(data, save);
    if (!source.path) await restoreTree(data, manifest, WORKSPACE, workspace);
    await restoreTree(data, manifest, BASELINE, join(folder.baseline, 'objects'));
    await baseline.reopen(save.baseTree);
    return { ...place, baseTree: save.baseTree, note };
  }

  const files = Object.entries(source.files ?? {});
  for (const [path, text] of files) {
    await mkdir(dirname(join(workspace, path)), { recursive: true });
    await writeFile(join(workspace, path), text);
  }
  const cloning = source.git && { ...source.git, ref: origin?.commit ?? source.git.ref, credentials: credentials.git };
  const commit =
    cloning &&
    (await clone(git, workspace, { ...cloning, localPath: await allowedRepository(cloning.url, rules) }, cancelSignal));
  const unpacked = source.upload ? await unpack(git, data, folder, cancelSignal) : undefined;
  const from = source.git || unpacked ? 'clone' : source.path ? 'folder' : files.length > 0 ? 'files' : 'nothing';
  const recording = baseline.record(from, !!source.git?.push);
  if (unpacked) await recording.then(unpacked.unstage);
  const { secrets } = credentials;
  const mask = maskFor(credentials.masked);
  const [baseTree, inPlace, instructions, survey] = await Promise.all([
    recording,
    source.path ? headOf(site).catch(() => undefined) : undefined,
    instructionsIn(place, '.'),
    origin
      ? undefined
      : surveyWorkspace({ folder, place, visible, gitReads, source, env: spec.env, secrets, mask }, tools),
  ]);
  await data.create('origin', {
    commit: commit ?? unpacked?.commit ?? inPlace?.commit,
    uploadedTree: unpacked?.uploadedTree,
    shallow: source.git && readIfExists(join(workspace, '.git/shallow'))?.toString(),
    instructions: instructions && shownInstructions(instructions, mask),
    instructionsPath: instructions?.path,
    survey,
  });
  return { ...place, baseTree, note };
}
