import type { Job } from '../commands/supervisor.js';
import type { TaskFolder } from '../commands/task-folder.js';
import type { RunFolder } from '../run-folder.js';
import { gitDefaultsEnv } from './git-defaults.js';
import type { Site } from './site.js';

/** Where a sandboxed command finds its workspace, on whichever runner. */
export const SANDBOX_WORKSPACE = '/workspace';

export interface ShellRequest {
  folder: RunFolder;
  task: TaskFolder;
  script: string;
  network: boolean;
  baseEnv: Record<string, string>;
  runEnv: Record<string, string>;
}

/** What one of our own programs may touch when it works on a workspace's behalf. */
export interface Bounds {
  readable: string[];
  writable: string[];
  /** Paths in those that it must not see. */
  hidden?: string[];
  hostNetwork?: boolean;
}

export interface Sandbox {
  isOn: boolean;
  /** It is off because it does not work, and not by the operator's choice. */
  isFallback?: boolean;
  /** Where commands find the run's own temp and home folders, by their names in the run's folder. */
  ownFolders?: Record<string, string>;
  /** What commands must not see, even in their workspace. */
  secret: string[];
  /** The file of `writeGitDefaults`. */
  gitDefaults: string;
  /** Readies a new run's folder. Returns the name that commands have for the workspace. */
  settle(folder: RunFolder, site: Site): string;
  /** How to run bash on the script. Nothing where the task has been claimed meanwhile. */
  shell(request: ShellRequest): Promise<Pick<Job, 'program' | 'cwd' | 'env'> | undefined>;
  /** The words to put before a program. */
  confine(bounds: Bounds, cwd: string): string[];
}

export function bashOn(bash: string, script: string): string[] {
  return [bash, '--norc', '--noprofile', '-c', script, 'bash'];
}

export function noSandbox(bash: string, gitDefaults: string): Sandbox {
  return {
    isOn: false,
    secret: [],
    gitDefaults,
    settle: (_folder, { workspace }) => workspace,
    shell: async ({ folder, script, baseEnv, runEnv }) => ({
      program: bashOn(bash, script),
      cwd: folder.workspace,
      // The data folder may lie in a repository of the operator's, which git must not take for the run's.
      env: { ...gitDefaultsEnv(gitDefaults), GIT_CEILING_DIRECTORIES: folder.path, ...baseEnv, ...runEnv },
    }),
    confine: () => [],
  };
}
