import { join } from 'node:path';
import { inject } from 'vitest';
import { App } from '../support/harness.js';
import { spawnRole, TOKEN } from '../support/server-process.js';

const fromRelease = (path) => import(join(inject('release'), path));
const { MeanwhileClient: ReleasedClient } = await fromRelease('dist/client/index.js');
const { spawnRole: spawnReleasedRole } = await fromRelease('test/support/server-process.ts');

/** Opens as the released build. Its client stays the released one throughout. */
export class Installation extends App {
  #roles;

  /** The first of `roles` serves the API. */
  constructor(roles, settings, options) {
    super(settings, options);
    this.#roles = roles;
  }

  boot() {
    return this.#startRoles(spawnReleasedRole);
  }

  async upgrade(whileDown) {
    await this.server.kill();
    await whileDown();
    await this.#startRoles(spawnRole);
  }

  async #startRoles(spawn) {
    const processes = this.#roles.map((role) => spawn([role], this.env));
    this.server = { kill: () => Promise.all(processes.map((each) => each.kill())) };
    [this.url] = await Promise.all(processes.map(({ ready }) => ready));
    this.client = new ReleasedClient({ url: this.url, token: TOKEN });
  }
}
