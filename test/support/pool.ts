import { MeanwhileClient } from '../../src/client/index.js';
import { App, scratchFolder } from './harness.js';
import { spawnRole, stopLeftovers, TOKEN } from './server-process.js';

/** The API by itself. Tests add workers and runners, each with only the settings that its role needs. */
export class Pool extends App {
  roles = [];

  async boot() {
    const { ANTHROPIC_API_KEY: _, MEANWHILE_DATA_DIR: __, ...shared } = this.env;
    this.shared = shared;
    this.server = spawnRole(['api'], shared);
    this.url = await this.server.ready;
    this.client = new MeanwhileClient({ url: this.url, token: TOKEN });
  }

  async #add(args, own) {
    const role = {
      ...spawnRole(args, { ...this.shared, MEANWHILE_API_TOKEN: '', ...own }),
      dataDir: own.MEANWHILE_DATA_DIR,
    };
    this.roles.push(role);
    await role.ready;
    return role;
  }

  worker = (...args) => this.#add(['worker', ...args], this.model.env);
  runner = (own = {}, ...args) => this.#add(['runner', ...args], { MEANWHILE_DATA_DIR: scratchFolder(), ...own });

  async clear() {
    for (const role of this.roles.splice(0)) {
      await role.kill('SIGKILL');
      if (role.dataDir) await stopLeftovers(role.dataDir);
    }
  }
}
