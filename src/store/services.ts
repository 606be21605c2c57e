import type { Logger } from 'pino';
import type { Feed } from './feed.js';
import type { Store } from './store.js';
import type { Vault } from './vault.js';

/** What every role is given. */
export interface Services {
  store: Store;
  feed: Feed;
  log: Logger;
  vault: Vault;
}
