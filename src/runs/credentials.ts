import { unescape as unescapeUrl } from 'node:querystring';
import type { CreateRun } from '../contract/requests.js';
import type { Credentials } from '../store/vault.js';
import { RequestError } from './errors.js';

/** The request with no credential in it, for storing and comparing, and what was taken out. */
export function splitCredentials(request: CreateRun): { plain: CreateRun; credentials?: Credentials } {
  const { secrets, webhook, workspace, ...rest } = request;
  const credentials: Credentials = {
    secrets: secrets && Object.keys(secrets).length > 0 ? secrets : undefined,
    webhookSecret: webhook?.secret,
  };
  const plain: CreateRun = { ...rest, workspace, webhook: webhook && { url: webhook.url, secret: '' } };
  if (workspace?.git) {
    const { token, ...git } = workspace.git;
    plain.workspace = { git };
    if (/^https?:/.test(git.url)) {
      if (!URL.canParse(git.url)) throw new RequestError('invalid_request', 'workspace.git.url: is not a valid URL');
      const url = new URL(git.url);
      const [username = '', password = ''] = [url.username, url.password].map((part) => unescapeUrl(part));
      if (token || username) credentials.git = { username: username || 'x-access-token', password: token ?? password };
      git.url = Object.assign(url, { username: '', password: '' }).href;
    } else if (token) throw new RequestError('invalid_request', 'workspace.git.token: needs an http or https URL');
  }
  return { plain, credentials: Object.values(credentials).some(Boolean) ? credentials : undefined };
}
