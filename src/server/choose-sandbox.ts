import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import ipaddr from 'ipaddr.js';
import which from 'which';
import { baseEnvironment } from '../runner/commands/environment.js';
import { excerptOf } from '../runner/commands/log.js';
import { runFor, supervise } from '../runner/commands/supervisor.js';
import { RunFolder } from '../runner/run-folder.js';
import { bubblewrap } from '../runner/sandbox/bubblewrap.js';
import { writeGitDefaults } from '../runner/sandbox/git-defaults.js';
import { noSandbox, type Sandbox } from '../runner/sandbox/sandbox.js';
import { findToolchains } from '../runner/sandbox/toolchains.js';
import { hashOf } from '../store/run-store.js';
import { messageOf, UsageError } from '../support/errors.js';
import { isOnS3, storeLocation } from './host.js';
import type { Settings } from './settings.js';

const PROBE_SECONDS = 60;
const CERTIFICATE_VARIABLES =
  /^(SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(CURL|REQUESTS)_CA_BUNDLE|GIT_SSL_CAINFO|PIP_CERT)$/;

export function findPrograms<Name extends string>(...names: Name[]): Record<Name, string> {
  if (process.platform !== 'linux')
    throw new UsageError('Commands run on Linux only. Use WSL 2, a container or a virtual machine.');
  const found = names.map((name) => [name, which.sync(name, { nothrow: true })]);
  const missing = found.filter(([, path]) => !path).map(([name]) => name);
  if (missing.length > 0) throw new UsageError(`${missing.join(' and ')} must be on PATH`);
  return Object.fromEntries(found);
}

function toRange(text: string): string {
  const range = text.includes('/') ? text : `${text}/32`;
  return `${ipaddr.IPv4.networkAddressFromCIDR(range)}/${range.split('/')[1]}`;
}

/** Runs one command the whole way, since only that shows what this kernel and this container allow. */
async function workingBubblewrap(settings: Settings, gitDefaults: string): Promise<Sandbox> {
  const programs = findPrograms('bash', 'perl', 'bwrap', 'slirp4netns', 'unshare', 'nsenter');
  const dataDir = settings.MEANWHILE_DATA_DIR;
  const certificates = Object.entries(settings.env).flatMap(([name, path]) =>
    CERTIFICATE_VARIABLES.test(name) && path?.startsWith('/') ? [path] : [],
  );
  const { TEMPORAL_TLS_CLIENT_KEY_PATH, env } = settings;
  const credentialFiles = [
    TEMPORAL_TLS_CLIENT_KEY_PATH,
    env.AWS_SHARED_CREDENTIALS_FILE,
    env.AWS_WEB_IDENTITY_TOKEN_FILE,
  ].flatMap((path) => path || []);
  const sandbox = bubblewrap({
    programs,
    dataDir,
    shared: [
      ...new Set([
        ...settings.MEANWHILE_SANDBOX_MOUNTS,
        ...certificates.filter((path) => !/^\/(etc|usr)\//.test(path)),
      ]),
    ],
    secret: [
      ...(homedir() === '/' ? [] : [homedir()]),
      ...(isOnS3(settings) ? [] : [storeLocation(settings)]),
      ...credentialFiles,
    ],
    toolchains: findToolchains(env, homedir()),
    gitDefaults,
    denied: settings.MEANWHILE_SANDBOX_DENY.map(toRange),
    maxProcesses: settings.MEANWHILE_SANDBOX_MAX_PROCESSES,
    maxMemoryMb: settings.MEANWHILE_SANDBOX_MAX_MEMORY_MB,
  });

  const folder = new RunFolder(dataDir, { id: 'sandbox-probe', incarnation: hashOf(dataDir) });
  await folder.remove();
  mkdirSync(folder.ownWorkspace, { recursive: true });
  try {
    const task = folder.task('probe');
    task.writeCommand('');
    const shell = await sandbox.shell({ folder, task, script: 'true', network: true, baseEnv: {}, runEnv: {} });
    const ending = shell && (await runFor(task, () => supervise(programs.perl, task, shell), PROBE_SECONDS));
    if (ending?.status !== 'completed') throw new Error((await excerptOf(task.log)).trim());
    return sandbox;
  } finally {
    await folder.remove();
  }
}

/** `isExposed`: others than the operator may send work, so going without a sandbox must be a decision. */
export async function chooseSandbox(
  settings: Settings,
  isExposed: boolean,
  warn: (message: string) => void,
): Promise<Sandbox> {
  const { bash, git } = findPrograms('bash', 'git');
  const gitDefaults = join(settings.MEANWHILE_DATA_DIR, 'gitconfig');
  await writeGitDefaults(git, gitDefaults, baseEnvironment(settings.env, settings.MEANWHILE_PASS_ENV));
  const none = noSandbox(bash, gitDefaults);
  if (settings.MEANWHILE_SANDBOX === 'none') return none;
  try {
    return await workingBubblewrap(settings, gitDefaults);
  } catch (error) {
    const problem = `The sandbox does not work here: ${messageOf(error)}.`;
    if (isExposed || settings.MEANWHILE_SANDBOX === 'bubblewrap') {
      throw new UsageError(
        `${problem} It needs bubblewrap, slirp4netns, user namespaces and access to /dev/net/tun. Provide those, or set MEANWHILE_SANDBOX=none to let commands do all that this user can.`,
      );
    }
    warn(`${problem} Commands can do all that this user can.`);
    return { ...none, isFallback: true };
  }
}
