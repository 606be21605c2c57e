// An API, a worker and a runner on SeaweedFS, with default settings, behind proxies that record every request.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { MeanwhileClient } from '../src/client/index.js';
import { freeTemporalPort, startEmbeddedTemporal } from '../src/server/embedded-temporal.js';
import { Lifetime } from '../src/server/host.js';
import { findTemporalCli } from '../src/server/temporal-cli.js';
import { discardDataFolder } from '../src/testing/isolation.js';
import { startScriptedModel } from '../src/testing/scripted-model.js';
import { startGrpcProxy, startHttpProxy } from '../test/support/fault-proxy.js';
import { startS3 } from '../test/support/s3.js';
import { spawnRole, TOKEN } from '../test/support/server-process.js';
import { route } from './rig.js';

async function start(lifetime) {
  const keep = (part) => {
    lifetime.defer(part.close ?? part.stop);
    return part;
  };
  const dataDir = mkdtempSync(join(tmpdir(), 'meanwhile-'));
  lifetime.defer(() => discardDataFolder(dataDir));
  const program = await findTemporalCli(process.env.MEANWHILE_TEMPORAL_CLI, console.error);
  const place = { dataDir, port: await freeTemporalPort(), namespace: 'default' };
  const server = keep(await startEmbeddedTemporal({ program, ...place, log: pino({ level: 'silent' }) }));
  const temporal = keep(await startGrpcProxy(server.address));
  const [s3, model] = [keep(await startS3()), keep(await startScriptedModel(route))];
  const own = {
    api: { MEANWHILE_API_TOKEN: TOKEN, MEANWHILE_PORT: '0' },
    worker: model.env,
    runner: { MEANWHILE_DATA_DIR: dataDir, MEANWHILE_SANDBOX: 'none' },
  };
  const stores = {};
  const [url] = await Promise.all(
    Object.entries(own).map(async ([name, env]) => {
      stores[name] = keep(await startHttpProxy(s3.env.AWS_ENDPOINT_URL));
      const shared = { ...s3.env, AWS_ENDPOINT_URL: stores[name].url, TEMPORAL_ADDRESS: temporal.address };
      const role = spawnRole([name], { ...shared, ...env });
      lifetime.defer(async () => {
        await role.kill('SIGKILL');
        // A failure that was retried has added to the counts.
        for (const line of role.log.filter((each) => each.includes('"err":')).slice(0, 3)) console.error(line);
      });
      return role.ready;
    }),
  );
  const take = () => ({
    store: Object.keys(own).flatMap((role) => stores[role].requests.splice(0).map((each) => ({ ...each, role }))),
    temporal: temporal.requests.splice(0),
  });
  return {
    client: new MeanwhileClient({ url, token: TOKEN }),
    /** The requests to the `store` and to `temporal` while `work` went on. */
    async record(work) {
      take();
      await work();
      return take();
    },
  };
}

export async function withRecordedRoles(use) {
  const lifetime = new Lifetime();
  try {
    return await use(await start(lifetime));
  } finally {
    await lifetime.stop();
  }
}
