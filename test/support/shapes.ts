// The two shapes of a deployment behind one face, for what must hold in both.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect } from 'vitest';
import { App, scratchFolder } from './harness.js';
import { Pool } from './pool.js';

export const SHAPES = ['one machine', 'separate roles'];

/** Its `crash` kills all of the product's processes but the API's, and starts them again on the same disk. */
export function useShape(shape, settings = {}) {
  const all = { MEANWHILE_SECRET_KEY: 'k'.repeat(32), ...settings };
  if (shape === 'one machine') {
    const app = new App(all);
    beforeAll(() => app.open());
    afterAll(() => app.close());
    return Object.assign(app, { crash: () => app.restart('SIGKILL') });
  }
  const pool = new Pool({ MEANWHILE_STORE: scratchFolder(), MEANWHILE_LEASE_SECONDS: '300', ...all });
  const disk = { MEANWHILE_DATA_DIR: scratchFolder() };
  const startRoles = () => Promise.all([pool.worker(), pool.runner(disk)]);
  beforeAll(() => pool.open().then(startRoles));
  afterAll(() => pool.clear().finally(() => pool.close()));
  const crash = () => Promise.all(pool.roles.splice(0).map((role) => role.kill('SIGKILL'))).then(startRoles);
  return Object.assign(pool, { crash });
}

/** Starts a run whose model thinks until the turn before has its checkpoint. */
export function startUnhurried(app, replies, request) {
  const id = randomUUID();
  const script = async ({ turn }) => {
    await expect.poll(app.runOf(id).turnsKept).toContain(turn);
    return replies[turn];
  };
  return app.start(script, { id, ...request });
}
