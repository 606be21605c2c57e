import { Readable } from 'node:stream';
import { OutsideWorkspace, openRegularFile, refusalReason, resolveInside } from '../activities/files/confined-path.js';
import type { RunFolder } from '../activities/run-folder.js';
import { CommandLog, type LogPage } from '../activities/shell/log.js';
import { GitFailure } from '../activities/workspace/git.js';
import { allowedFolder, RootNotAllowed } from '../activities/workspace/sources.js';
import type { Workspaces } from '../activities/workspace/workspaces.js';
import type { Settings } from '../server/settings.js';
import type { RunStore } from '../store/run-store.js';
import { ApiError } from './errors.js';

const OUTPUT_PAGE_BYTES = 8 * 1024 * 1024;

/** What the API needs of the runner's disk. */
export interface WorkspaceAccess {
  checkPath(path: string): Promise<void>;
  file(data: RunStore, path: string): Promise<ReadableStream>;
  diff(data: RunStore): Promise<Uint8Array>;
  output(data: RunStore, key: string, offset: number, isComplete: boolean): Promise<LogPage>;
  remove(data: RunStore): Promise<void>;
}

export function localWorkspaceAccess(workspaces: Workspaces, settings: Settings): WorkspaceAccess {
  const notPrepared = (): ApiError => new ApiError('conflict', 'The workspace has not been prepared.');

  async function preparedFolder(data: RunStore): Promise<RunFolder> {
    const folder = workspaces.home.of(data.run);
    if (folder.prepared) return folder;
    if (!(await data.find('final-diff'))) throw notPrepared();
    throw new ApiError(
      'gone',
      'The workspace and task output were removed after MEANWHILE_RETENTION_DAYS. The diff is kept.',
    );
  }

  return {
    async checkPath(path) {
      await allowedFolder(path, settings.MEANWHILE_WORKSPACE_ROOTS, settings.MEANWHILE_DATA_DIR).catch(
        (error: unknown) => {
          const reason = refusalReason(error);
          throw reason
            ? new ApiError(
                error instanceof RootNotAllowed ? 'forbidden' : 'invalid_request',
                `workspace.path: ${reason}`,
              )
            : error;
        },
      );
    },

    async file(data, path) {
      const { workspace } = await preparedFolder(data);
      try {
        const file = await openRegularFile(workspace, await resolveInside(workspace, path));
        return Readable.toWeb(file.createReadStream()) as ReadableStream;
      } catch (error) {
        const reason = refusalReason(error);
        throw reason
          ? new ApiError(error instanceof OutsideWorkspace ? 'forbidden' : 'not_found', `${path}: ${reason}`)
          : error;
      }
    },

    async diff(data) {
      const patch = await workspaces.diff(data).catch((error: unknown) => {
        throw error instanceof GitFailure
          ? new ApiError('conflict', `The diff could not be made: ${error.message}`)
          : error;
      });
      if (!patch) throw notPrepared();
      return patch;
    },

    async output(data, key, offset, isComplete) {
      return new CommandLog((await preparedFolder(data)).task(key).path).page(offset, OUTPUT_PAGE_BYTES, isComplete);
    },

    remove: (data) => workspaces.remove(data),
  };
}
