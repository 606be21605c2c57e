import { existsSync } from 'node:fs';
import { cp, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { isWithin } from '../files/confined-path.js';
import type { RunFolder } from '../run-folder.js';
import { gitDefaultsEnv, trustingEveryOwner } from './git-defaults.js';
import {
  HOME,
  linkTrueNames,
  OWN_FOLDERS,
  ownFolderAround,
  ownMounts,
  visibleWorkspace,
  workspaceMounts,
} from './layout.js';
import { ownEtcFiles, realEtcFile } from './machine-files.js';
import { guardMemory } from './memory.js';
import { hide, machineMounts, outermost, readOnly } from './mounts.js';
import { type NetworkPrograms, RunNetworks } from './network.js';
import { bashOn, type Sandbox } from './sandbox.js';
import { CACHE_VARIABLES, type Toolchains } from './toolchains.js';

const GIT_DEFAULTS = '/run/meanwhile/gitconfig';
/** Where pip, cargo and go put the programs that a command installs. */
const OWN_PROGRAMS = ['.local/bin', '.cargo/bin', 'go/bin'].map((folder) => join(HOME, folder));
const ISOLATION = [
  '--unshare-user',
  '--unshare-pid',
  '--unshare-ipc',
  '--unshare-uts',
  '--unshare-cgroup-try',
  '--cap-drop',
  'ALL',
];
const KERNEL = ['--proc', '/proc', '--dev', '/dev'];

/**
 * The run's variables travel under a prefix until they are inside: LD_PRELOAD, for one, would otherwise
 * load a library from the workspace into bubblewrap itself.
 */
const UNPACK_ENV = `for MEANWHILE_NAME in "\${!INSIDE_@}"; do export "\${MEANWHILE_NAME#INSIDE_}=\${!MEANWHILE_NAME}"; unset "$MEANWHILE_NAME"; done`;

export interface BubblewrapOptions {
  programs: NetworkPrograms & { bwrap: string; nsenter: string };
  dataDir: string;
  /** Folders that commands may read, and those that they must not. */
  shared: string[];
  secret: string[];
  toolchains: Toolchains;
  /** The file of `writeGitDefaults`. */
  gitDefaults: string;
  denied: string[];
  maxProcesses: number;
  maxMemoryMb: number;
}

/** Mounts the run's own copy over each of these folders. */
function copiedMounts(folder: RunFolder, originals: string[]): Promise<string[]> {
  return folder.exclusively(async () => {
    const mounts: string[] = [];
    for (const original of originals.filter((path) => existsSync(path))) {
      const copy = join(folder.path, 'copies', encodeURIComponent(original));
      if (!existsSync(copy)) {
        await cp(original, `${copy}.part`, { recursive: true, verbatimSymlinks: true });
        await rename(`${copy}.part`, copy);
      }
      mounts.push('--bind', copy, original);
    }
    return mounts;
  });
}

export function bubblewrap(options: BubblewrapOptions): Sandbox {
  const { programs, dataDir, shared, secret, toolchains } = options;
  const gitDefaults = trustingEveryOwner(options.gitDefaults);
  const networks = new RunNetworks(programs, options.denied);
  const canBeMounted = (path: string): boolean => !ownFolderAround(path);
  const machineWith = (readable: string[]): string[] =>
    machineMounts(shared, readable.filter(canBeMounted), toolchains.empty.filter(canBeMounted), [dataDir, ...secret]);
  const machine = machineWith(toolchains.readable);
  const uncopied = machineWith(toolchains.readable.filter((path) => !toolchains.copied.includes(path)));
  const gitMount = ['--ro-bind', gitDefaults, GIT_DEFAULTS];
  const ownFiles = [...ownEtcFiles(dataDir), ...gitMount];
  const resolvConf = realEtcFile('resolv.conf');
  // A limit that is above the host's own cannot be set, and is not needed.
  const limits = `ulimit -u ${options.maxProcesses} 2>/dev/null`;
  const user = ['--uid', String(process.getuid?.()), '--gid', String(process.getgid?.())];

  function environmentFrom(baseEnv: Record<string, string>): Record<string, string> {
    const inherited = Object.entries(baseEnv).filter(
      ([name, path]) => !CACHE_VARIABLES.includes(name) || shared.some((root) => isWithin(root, path)),
    );
    return {
      ...gitDefaultsEnv(GIT_DEFAULTS),
      ...toolchains.env,
      ...Object.fromEntries(inherited),
      ...(baseEnv.PATH && { PATH: [baseEnv.PATH, ...OWN_PROGRAMS].join(':') }),
      HOME,
      TMPDIR: '/tmp',
    };
  }

  return {
    isOn: true,
    ownFolders: OWN_FOLDERS,
    secret,
    gitDefaults,

    settle(folder, site) {
      linkTrueNames(folder, site);
      return visibleWorkspace(folder, site);
    },

    async shell({ folder, task, script, network, baseEnv, runEnv }) {
      const holder = await networks.holderFor(folder, task, network);
      if (!holder) return undefined;
      await guardMemory(programs.perl, folder, task, options.maxMemoryMb);
      const copies = await copiedMounts(folder, toolchains.copied.filter(canBeMounted));
      const { place } = folder;
      const program = [
        ...[programs.nsenter, '--target', String(holder), '--user', '--net', '--preserve-credentials', '--'],
        ...[
          programs.bwrap,
          ...ISOLATION,
          ...user,
          ...KERNEL,
          ...ownMounts(folder),
          ...uncopied,
          ...copies,
          ...ownFiles,
        ],
        ...workspaceMounts(folder, place),
        ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', visibleWorkspace(folder, place), '--'],
        ...bashOn(programs.bash, `${limits}; ${UNPACK_ENV}; ${script}`),
      ];
      const variables = Object.entries({ ...environmentFrom(baseEnv), ...runEnv });
      return {
        program,
        cwd: place.workspace,
        env: Object.fromEntries(variables.map(([name, value]) => [`INSIDE_${name}`, value])),
      };
    },

    confine({ readable, writable, hidden = [], hostNetwork }, cwd) {
      return [
        ...[programs.bwrap, ...ISOLATION, '--die-with-parent', ...KERNEL, '--tmpfs', '/tmp', ...machine],
        ...(hostNetwork ? (resolvConf ? readOnly(resolvConf) : []) : ['--unshare-net']),
        ...readable.flatMap(readOnly),
        ...writable.flatMap((path) => ['--bind', path, path]),
        ...outermost(hidden.filter((path) => existsSync(path))).flatMap((path) => hide(path)),
        ...[...gitMount, '--setenv', 'GIT_CONFIG_SYSTEM', GIT_DEFAULTS],
        ...['--setenv', 'HOME', '/tmp', '--setenv', 'TMPDIR', '/tmp', '--chdir', cwd, '--'],
      ];
    },
  };
}
