// What only an admin may ask, within a route that others may use.
import type { CreateRun, Limits } from '../contract/requests.js';
import { isLocalRepository } from '../runner/workspace/allowed-paths.js';
import { RequestError } from './errors.js';
import type { Holder } from './tokens.js';

export function checkAdmin({ isAdmin }: Holder, what: string): void {
  if (!isAdmin) throw new RequestError('forbidden', `Only the admin token may ${what}.`);
}

export function checkMayStartFrom(holder: Holder, { path, git }: CreateRun['workspace'] = {}): void {
  if (path !== undefined) checkAdmin(holder, 'name a workspace.path');
  if (git && isLocalRepository(git.url)) checkAdmin(holder, "clone a repository of the server's own disk");
}

export function checkMaySetLimits(holder: Holder, wanted: Limits = {}, current: Limits): void {
  const ceilings = { maxAgents: 0, ...current };
  for (const [name, value] of Object.entries(wanted))
    if (value > (ceilings[name as keyof Limits] ?? Number.POSITIVE_INFINITY))
      checkAdmin(holder, `raise limits.${name}`);
}
