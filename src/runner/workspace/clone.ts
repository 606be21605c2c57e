import type { WorkspaceSource } from '../../contract/requests.js';
import type { Credentials } from '../../store/vault.js';
import { maskFor } from '../../support/mask.js';
import { type Git, GitFailure } from './git.js';

export interface CloneRequest extends NonNullable<WorkspaceSource['git']> {
  /** The repository's real path, where it is on this machine. */
  localPath?: string;
  credentials?: Credentials['git'];
}

/** A helper for that one origin, in the environment: the password is in no argument and no file, and follows no redirect. */
function credentialEnv({ url, credentials }: CloneRequest): Record<string, string> {
  if (!credentials) return {};
  return {
    GIT_CONFIG_COUNT: '2',
    GIT_CONFIG_KEY_0: 'credential.helper',
    GIT_CONFIG_VALUE_0: '',
    GIT_CONFIG_KEY_1: `credential.${new URL(url).origin}.helper`,
    GIT_CONFIG_VALUE_1: `!answer() { printf 'username=%s\\npassword=%s\\n' "$CLONE_USERNAME" "$CLONE_PASSWORD"; }; answer`,
    CLONE_USERNAME: credentials.username,
    CLONE_PASSWORD: credentials.password,
  };
}

/** Returns the commit that it checked out, where the repository has one. */
export async function clone(
  git: Git,
  cwd: string,
  request: CloneRequest,
  cancelSignal: AbortSignal,
): Promise<string | undefined> {
  const { ref, localPath, credentials } = request;
  const url = localPath ?? request.url;
  const bounds = { readable: localPath ? [localPath] : [], writable: [cwd], hostNetwork: !localPath };
  const mask = maskFor(credentials?.password ? { password: credentials.password } : {});
  const run = async (...args: string[]): Promise<string> => {
    const output = await git(args, { cwd, bounds, env: credentialEnv(request), cancelSignal }).catch(
      (error: unknown) => {
        throw error instanceof GitFailure ? new GitFailure(mask(error.message)) : error;
      },
    );
    return output.toString().trim();
  };
  const depth = request.depth ? [`--depth=${request.depth}`] : [];
  // --no-local: hard links would let a command damage the repository that it was cloned from.
  const cloneWith = (...options: string[]): Promise<string> =>
    run('clone', '--quiet', '--no-local', ...depth, ...options, '--', url, '.');

  if (!ref) await cloneWith();
  else if (await run('ls-remote', '--heads', '--tags', '--', url, `refs/heads/${ref}`, `refs/tags/${ref}`))
    await cloneWith(`--branch=${ref}`);
  else {
    await cloneWith('--no-checkout');
    const known =
      /^[0-9a-f]{4,}$/i.test(ref) && (await run('rev-parse', '--verify', '--quiet', `${ref}^{commit}`).catch(() => ''));
    if (!known) await run('fetch', '--quiet', ...depth, 'origin', ref);
    await run('checkout', '--quiet', '--detach', known || 'FETCH_HEAD');
  }
  return run('rev-parse', '--verify', '--quiet', 'HEAD').catch(() => undefined);
}
