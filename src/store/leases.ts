// How the runners of a pool show that they are alive: each keeps rewriting its lease.
import { getJson, type Store } from './store.js';

export class Leases {
  constructor(private readonly store: Store) {}

  /** It holds its end by the runner's clock, which is what the first release's API goes by. */
  renew(runner: string, seconds: number): Promise<void> {
    return this.store.put(`leases/${runner}`, JSON.stringify(Date.now() + seconds * 1000));
  }

  stateLength(runner: string, seconds: number): Promise<void> {
    return this.store.put(`lease-lengths/${runner}`, JSON.stringify(seconds));
  }

  /** By runner: a stamp that each renewal changes. */
  stamps(): Promise<Map<string, string>> {
    return this.store.stamps('leases');
  }

  /** In seconds. A runner of the first release states none. */
  lengthOf(runner: string): Promise<number | undefined> {
    return getJson(this.store, `lease-lengths/${runner}`);
  }

  async endOf(runner: string): Promise<number> {
    return (await getJson<number>(this.store, `leases/${runner}`)) ?? 0;
  }

  /** Throws, or waits, while the store would not take a renewal. */
  checkWritable(): Promise<void> {
    return this.store.put('probes/leases', JSON.stringify(Date.now()));
  }

  /** Spares a lease that has been renewed since it ended at `endedAt`. */
  async drop(runner: string, endedAt: number): Promise<void> {
    await this.store.remove(`lease-lengths/${runner}`);
    await this.store.removeIfHolds(`leases/${runner}`, Buffer.from(JSON.stringify(endedAt)));
  }
}
