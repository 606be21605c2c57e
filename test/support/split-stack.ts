// An API, two workers and two runners that share only Temporal and an S3 server.
import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { MeanwhileClient } from '../../src/client/index.js';
import { removeTree } from '../../src/runner/run-folder.js';
import { freeTemporalPort, startEmbeddedTemporal } from '../../src/server/embedded-temporal.js';
import { findTemporalCli } from '../../src/server/temporal-cli.js';
import { startScriptedModel } from '../../src/testing/scripted-model.js';
import { startS3 } from './s3.js';
import { spawnRole, stopLeftovers, TOKEN } from './server-process.js';
import { crashTemporalOf } from './stack.js';

export async function startSplitStack(script, settings = {}) {
  const root = mkdtempSync(join(tmpdir(), 'meanwhile-'));
  const [model, s3] = await Promise.all([startScriptedModel(script), startS3()]);
  const program = await findTemporalCli(process.env.MEANWHILE_TEMPORAL_CLI, console.error);
  const temporal = await startEmbeddedTemporal({
    program,
    dataDir: root,
    port: await freeTemporalPort(),
    namespace: 'default',
    log: pino({ level: 'silent' }),
  });
  const port = await freeTemporalPort();
  const shared = { ...s3.env, TEMPORAL_ADDRESS: temporal.address, MEANWHILE_SANDBOX: 'none', ...settings };
  const dataDirs = ['a', 'b'].map((name) => join(root, name));
  for (const folder of dataDirs) mkdirSync(folder);

  let isClosing = false;
  /** Restarted whenever it exits, as an init system would: also when it starts while Temporal is away. */
  function supervised(name, own) {
    const role = { name, crash: async () => (await role.process.kill('SIGKILL')) === undefined };
    const start = () => {
      role.process = spawnRole([name], { ...shared, ...own });
      role.process.exited.then(() => isClosing || start());
    };
    start();
    return role;
  }
  const roles = [
    supervised('api', { MEANWHILE_API_TOKEN: TOKEN, MEANWHILE_PORT: String(port) }),
    ...dataDirs.flatMap((folder) => [
      supervised('worker', model.env),
      supervised('runner', { MEANWHILE_DATA_DIR: folder }),
    ]),
  ];
  async function close() {
    isClosing = true;
    await Promise.all(roles.map((role) => role.process.kill('SIGKILL')));
    await Promise.all([...dataDirs.map(stopLeftovers), temporal.stop(), s3.close(), model.close()]);
    await removeTree(root);
  }
  await Promise.all(roles.map((role) => role.process.ready)).catch((error) =>
    close().then(() => Promise.reject(error)),
  );
  const victims = [...roles, { name: 'Temporal', crash: () => crashTemporalOf(root) }];
  return {
    model,
    dataDirs,
    victims,
    close,
    client: new MeanwhileClient({ url: `http://127.0.0.1:${port}`, token: TOKEN }),
  };
}
