import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../../support/atomic-file.js';
import { isWithin } from '../files/confined-path.js';
import { hide, machineMounts, readOnly } from './mounts.js';
import { NAMESERVER, type NetworkPrograms, RunNetworks } from './network.js';
import { bashOn, type Sandbox, SANDBOX_WORKSPACE as WORKSPACE } from './sandbox.js';

const HOME = '/home/agent';
const OWN_FOLDERS = { tmp: '/tmp', shm: '/dev/shm', home: HOME };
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
  denied: string[];
  maxProcesses: number;
  maxMemoryMb: number;
}

/** Nothing is mounted below /tmp or the home folder: a command could swap the mount point for a link. */
function visiblePath(workspace: string, isOperatorsFolder: boolean): string {
  return isOperatorsFolder && ![HOME, '/tmp'].some((own) => isWithin(own, workspace)) ? workspace : WORKSPACE;
}

export function bubblewrap({
  programs,
  dataDir,
  shared,
  secret,
  denied,
  maxProcesses,
  maxMemoryMb,
}: BubblewrapOptions): Sandbox {
  const networks = new RunNetworks(programs, denied);
  const machine = machineMounts(shared, [dataDir, ...secret]);
  const ownResolvConf = join(dataDir, 'resolv.conf');
  replaceFile(ownResolvConf, `nameserver ${NAMESERVER}\n`);
  // Often a link into /run, which a sandbox does not see.
  const resolvConf = existsSync('/etc/resolv.conf') ? realpathSync('/etc/resolv.conf') : undefined;
  // A limit that is above the host's own cannot be set, and is not needed.
  const limits = `ulimit -u ${maxProcesses} 2>/dev/null; ulimit -d ${maxMemoryMb * 1024} 2>/dev/null`;
  const user = ['--uid', String(process.getuid?.()), '--gid', String(process.getgid?.())];

  return {
    isOn: true,
    ownFolders: OWN_FOLDERS,
    secret,
    pathOf: visiblePath,

    async shell({ folder, task, script, network, baseEnv, runEnv }) {
      const holder = await networks.holderFor(folder, task, network);
      if (!holder) return undefined;
      const { workspace, hidden } = folder.place;
      const visible = visiblePath(workspace, workspace !== folder.ownWorkspace);
      const own = Object.entries(OWN_FOLDERS).flatMap(([name, inside]) => {
        mkdirSync(join(folder.path, name), { recursive: true });
        return ['--bind', join(folder.path, name), inside];
      });
      const program = [
        ...[programs.nsenter, '--target', String(holder), '--user', '--net', '--preserve-credentials', '--'],
        ...[programs.bwrap, ...ISOLATION, ...user, ...KERNEL, ...own, ...machine],
        ...(resolvConf ? ['--ro-bind', ownResolvConf, resolvConf] : []),
        ...['--bind', workspace, visible],
        ...hidden.flatMap((path) =>
          existsSync(join(workspace, path)) ? hide(join(workspace, path), join(visible, path)) : [],
        ),
        ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', visible, '--'],
        ...bashOn(programs.bash, `${limits}; ${UNPACK_ENV}; ${script}`),
      ];
      const variables = Object.entries({ ...baseEnv, HOME, TMPDIR: '/tmp', ...runEnv });
      return {
        program,
        cwd: workspace,
        env: Object.fromEntries(variables.map(([name, value]) => [`INSIDE_${name}`, value])),
      };
    },

    confine({ readable, writable, hidden = [], hostNetwork }, cwd) {
      return [
        ...[programs.bwrap, ...ISOLATION, '--die-with-parent', ...KERNEL, '--tmpfs', '/tmp', ...machine],
        ...(hostNetwork ? (resolvConf ? readOnly(resolvConf) : []) : ['--unshare-net']),
        ...readable.flatMap(readOnly),
        ...writable.flatMap((path) => ['--bind', path, path]),
        ...hidden.flatMap((path) => (existsSync(path) ? hide(path) : [])),
        ...['--setenv', 'HOME', '/tmp', '--setenv', 'TMPDIR', '/tmp', '--chdir', cwd, '--'],
      ];
    },
  };
}
