// The deployment files, as far as they can be checked without a Docker engine or a cluster.
import { randomUUID } from 'node:crypto';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Connection } from '@temporalio/client';
import { execa } from 'execa';
import { afterEach, beforeAll, describe, expect, inject, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { MeanwhileClient } from '../../src/client/index.js';
import { freeTemporalPort } from '../../src/server/embedded-temporal.js';
import { Variables } from '../../src/server/settings.js';
import { findTemporalCli } from '../../src/server/temporal-cli.js';
import { inOrder, startScriptedModel } from '../../src/testing/index.js';
import { bash, lines, scratchFolder, text } from '../support/harness.js';
import { hasPrograms } from '../support/programs.js';
import { startS3 } from '../support/s3.js';
import { CLI, cleanEnv, TOKEN } from '../support/server-process.js';

const ROOT = join(import.meta.dirname, '../..');
const ROLES = ['api', 'worker', 'runner'];
const SECRETS = {
  MEANWHILE_API_TOKEN: TOKEN,
  MEANWHILE_SECRET_KEY: 'made-up-secret-key-0123456789abcdef',
  POSTGRES_PASSWORD: 'made-up-postgres-password',
  S3_SECRET_KEY: 'made-up-s3-key',
  ANTHROPIC_API_KEY: 'made-up-model-key',
};

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

function run(program, args, env = {}) {
  return execa(program, args, { cwd: ROOT, env: cleanEnv(env), extendEnv: false, forceKillAfterDelay: 30_000 });
}

/** Left running until the test ends. */
function start(program, args, env) {
  const child = run(program, args, env);
  const exited = child.catch((error) => error);
  cleanups.push(() => {
    child.kill();
    return exited;
  });
  return { child, exited };
}

/** What the image does with its arguments, with `program` as its `meanwhile`. */
function entrypoint(program, args, env) {
  const bin = scratchFolder();
  symlinkSync(program, join(bin, 'meanwhile'));
  return start('bash', ['infra/entrypoint.sh', ...args], { ...env, PATH: bin + delimiter + process.env.PATH });
}

const ports = new Set();
async function freePort() {
  const port = await freeTemporalPort();
  return ports.has(port) ? freePort() : ports.add(port) && String(port);
}

const statusOf = (url) =>
  fetch(url).then(
    ({ status }) => status,
    () => 0,
  );

/** Starts a role as a file describes it. Only variables that the file gives are replaced, so a gap still shows. */
async function startRole({ args, env, probe }, addresses) {
  const local = {
    ...addresses,
    TEMPORAL_ADDRESS: inject('temporalAddress'),
    MEANWHILE_HOST: '127.0.0.1',
    MEANWHILE_PORT: await freePort(),
    MEANWHILE_METRICS_PORT: await freePort(),
    MEANWHILE_DATA_DIR: join(scratchFolder(), 'data'),
  };
  const replaced = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, local[name] ?? value]));
  const { child, exited } = entrypoint(CLI, args, { ...replaced, AWS_EC2_METADATA_DISABLED: 'true' });
  await Promise.race([
    new Promise((resolve) => child.stdout.once('data', resolve)),
    exited.then(({ stderr }) => Promise.reject(new Error(`${args[0]} exited:\n${stderr}`))),
  ]);
  const probed = Object.keys(env).find((name) => name.endsWith('_PORT') && env[name] === String(probe.port));
  await expect.poll(() => statusOf(`http://127.0.0.1:${replaced[probed]}${probe.path}`)).toBe(200);
  return { exited, client: new MeanwhileClient({ url: `http://127.0.0.1:${local.MEANWHILE_PORT}`, token: TOKEN }) };
}

async function startModel() {
  const model = await startScriptedModel(
    inOrder([bash('echo built > result.txt', { run_in_background: true })], 'Waiting.', 'Done.'),
  );
  cleanups.push(() => model.close());
  return model;
}

async function expectWholeRun(client, id) {
  expect(await client.wait(id)).toMatchObject({ status: 'completed', error: null });
  expect(await client.tasks(id)).toMatchObject([{ status: 'completed' }]);
  expect(text(await client.file(id, 'result.txt'))).toBe('built\n');
}

function expectOnlySettings(names) {
  expect(names.filter((name) => !name.startsWith('AWS_') && !(name in Variables.shape))).toEqual([]);
}

describe('infra/entrypoint.sh', () => {
  /** A stand-in for the program, which takes the next of `steps` each time it is started. */
  function standIn(args, ...steps) {
    const folder = scratchFolder();
    const [program, log] = [join(folder, 'program'), join(folder, 'log')];
    const cases = steps.map((step, index) => `${index + 1}) ${step};;`).join('\n');
    writeFileSync(program, `#!/bin/bash\necho "$*" >> ${log}\ncase $(($(wc -l < ${log}))) in\n${cases}\nesac\n`, {
      mode: 0o755,
    });
    return { ...entrypoint(program, args), starts: () => lines(log) };
  }

  const said = (stream) => new Promise((resolve) => stream.once('data', resolve));

  it('starts a crashed runner again, with its arguments, until it exits as idle', async () => {
    const { exited, starts } = standIn(['runner', '--exit-when-idle', '5'], 'exit 1', 'kill -KILL $$', 'exit 0');
    const { exitCode, stderr } = await exited;
    expect(exitCode).toBe(0);
    expect(starts()).toEqual(Array(3).fill('runner --exit-when-idle 5'));
    const logged = stderr.split('\n').filter((line) => line.startsWith('{'));
    expect(logged.map((line) => JSON.parse(line).exitCode)).toEqual([1, 137]);
  });

  it.each([
    ['runner', 2],
    ['worker', 1],
  ])('ends when the %s exits with %i', async (role, code) => {
    const { exited, starts } = standIn([role], `exit ${code}`);
    expect((await exited).exitCode).toBe(code);
    expect(starts()).toEqual([role]);
  });

  it.each([0, 1])('passes SIGTERM on, and ends with the runner, here with %i', async (code) => {
    const serve = `trap 'echo stopped; exit ${code}' TERM; echo ready; while :; do sleep 0.05; done`;
    const { child, exited, starts } = standIn(['runner'], serve);
    await said(child.stdout);
    child.kill();
    expect(await exited).toMatchObject({ exitCode: code, stdout: 'ready\nstopped' });
    expect(starts()).toHaveLength(1);
  });

  it('ends at a SIGTERM while the runner keeps crashing', async () => {
    const { child, exited } = standIn(['runner'], ...Array(500).fill('exit 1'));
    await said(child.stderr);
    child.kill();
    expect((await exited).signal).toBeUndefined();
  });
});

describe.skipIf(!hasPrograms('docker-compose'))('docker-compose.yml', () => {
  /** With the caller's `.env` and variables left out. */
  async function compose(variables) {
    const args = ['--env-file', '.env.example', 'config', '--format', 'json'];
    const env = { PATH: process.env.PATH, ...variables };
    return JSON.parse((await execa('docker-compose', args, { cwd: ROOT, env, extendEnv: false })).stdout);
  }

  let services;
  beforeAll(async () => {
    ({ services } = await compose(SECRETS));
  });

  it.each(Object.keys(SECRETS))('has no default for %s', async (name) => {
    const { [name]: _, ...others } = SECRETS;
    await expect(compose(others)).rejects.toThrow(name);
  });

  it('reads exactly the variables that .env.example names', () => {
    const names = (file, pattern) => new Set(readFileSync(join(ROOT, file), 'utf8').match(pattern));
    expect(names('docker-compose.yml', /(?<=\$\{)\w+/g)).toEqual(names('.env.example', /(?<=^#?)\w+(?==)/gm));
  });

  it('gives each secret only to the services that need it', () => {
    const holders = (secret) => Object.keys(services).filter((name) => JSON.stringify(services[name]).includes(secret));
    expect(Object.fromEntries(Object.entries(SECRETS).map(([name, secret]) => [name, holders(secret)]))).toEqual({
      MEANWHILE_API_TOKEN: ['api'],
      MEANWHILE_SECRET_KEY: ['api', 'runner', 'worker'],
      POSTGRES_PASSWORD: ['postgres', 'temporal', 'temporal-schema'],
      S3_SECRET_KEY: ['api', 'runner', 's3', 'worker'],
      ANTHROPIC_API_KEY: ['worker'],
    });
  });

  it('pins each image, checks each server, and publishes on loopback only', () => {
    for (const [name, service] of Object.entries(services)) {
      if (!ROLES.includes(name)) expect(service.image, name).toMatch(/:\d+\.\d+/);
      if (service.restart) expect(service.healthcheck, name).toBeDefined();
      expect(service.privileged, name).toBeUndefined();
      const isPublished = name === 'api' || name === 'temporal-ui';
      expect(service.ports ?? [], name).toMatchObject(isPublished ? [{ host_ip: '127.0.0.1' }] : []);
    }
  });

  it("keeps commands from the containers' network, whatever else is denied", async () => {
    const changed = await compose({ ...SECRETS, SUBNET: '10.9.8.0/24', MEANWHILE_SANDBOX_DENY: '192.0.2.1' });
    expect(changed.networks).toEqual({
      default: expect.objectContaining({ enable_ipv6: false, ipam: { config: [{ subnet: '10.9.8.0/24' }] } }),
    });
    expect(changed.services.runner.environment).toMatchObject({
      MEANWHILE_SANDBOX: 'bubblewrap',
      MEANWHILE_SANDBOX_DENY: '10.9.8.0/24,192.0.2.1',
    });
  });

  it('gives the roles only variables that they read', () => {
    expectOnlySettings(ROLES.flatMap((role) => Object.keys(services[role].environment)));
  });

  it("makes Temporal's namespace, also a second time", async () => {
    const bin = scratchFolder();
    symlinkSync(await findTemporalCli(process.env.MEANWHILE_TEMPORAL_CLI, console.error), join(bin, 'temporal'));
    const env = {
      PATH: bin + delimiter + process.env.PATH,
      TEMPORAL_ADDRESS: inject('temporalAddress'),
      TEMPORAL_NAMESPACE: `n${randomUUID().slice(0, 8)}`,
    };
    expect((await run('sh', ['infra/temporal/namespace.sh'], env)).stdout).toContain('registered');
    expect((await run('sh', ['infra/temporal/namespace.sh'], env)).stdout).not.toContain('registered');
  });

  /** The file's own S3 server and bucket step. Of a repeated flag, the last counts. */
  async function startComposeS3() {
    const local = { dir: scratchFolder(), 's3.ip.bind': '127.0.0.1' };
    for (const part of ['master', 'volume', 'filer', 's3']) {
      Object.assign(local, { [`${part}.port`]: await freePort(), [`${part}.port.grpc`]: await freePort() });
    }
    const flags = Object.entries(local).map(([name, value]) => `-${name}=${value}`);
    const { child } = start('weed', [...services.s3.command, ...flags], services.s3.environment);
    // Asked politely, it takes half a minute.
    cleanups.push(() => child.kill('SIGKILL'));
    await expect.poll(() => statusOf(services.s3.healthcheck.test.at(-1).replace('8333', local['s3.port']))).toBe(200);

    const master = `${local['master.port']}.${local['master.port.grpc']}`;
    const [shell, ...args] = services['s3-bucket'].entrypoint.map((word) => word.replace('9333', master));
    await run(shell, args);
    await run(shell, args);
    return `http://127.0.0.1:${local['s3.port']}`;
  }

  it.skipIf(!hasPrograms('weed', 'bwrap', 'slirp4netns'))('carries a run, as plain processes', async () => {
    const [model, endpoint] = [await startModel(), await startComposeS3()];
    expect(await statusOf(`${endpoint}/meanwhile`)).toBe(403);

    const addresses = { ...model.env, AWS_ENDPOINT_URL: endpoint };
    const queue = `q${randomUUID().slice(0, 8)}`;
    expect(services.worker.environment).toHaveProperty('ANTHROPIC_BASE_URL');
    const [{ client }] = await Promise.all(
      ROLES.map((role) => {
        const { command, environment, healthcheck } = services[role];
        const { port, pathname: path } = new URL(healthcheck.test.at(-1));
        const env = { ...environment, MEANWHILE_TASK_QUEUE: queue };
        return startRole({ args: command, env, probe: { port, path } }, addresses);
      }),
    );
    await expectWholeRun(client, (await client.createRun({ prompt: 'Build it.' })).id);
  });
});

describe.skipIf(!hasPrograms('helm'))('the Helm chart', () => {
  const CHART = 'infra/helm/meanwhile';
  const REQUIRED = {
    'image.repository': 'example.com/meanwhile',
    'temporal.address': 'temporal.example.com:7233',
    'store.url': 's3://bucket/prefix',
    'runner.tunResource': 'example.com/tun',
  };

  const flags = (values) =>
    Object.entries({ ...REQUIRED, ...values }).map(([name, value]) => `--set-json=${name}=${JSON.stringify(value)}`);

  async function render(values = {}) {
    const { stdout } = await run('helm', ['template', 'meanwhile', CHART, ...flags(values)]);
    const documents = parseAllDocuments(stdout);
    expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
    const objects = documents.map((document) => document.toJS()).filter(Boolean);
    const spec = (kind, name) =>
      objects.find((object) => object.kind === kind && object.metadata.name === `meanwhile-${name}`)?.spec;
    const pod = (role) => (spec('Deployment', role) ?? spec('ScaledJob', role).jobTargetRef).template;
    const container = (role) => pod(role).spec.containers[0];
    const env = (role, secret = {}) =>
      Object.fromEntries(
        container(role).env.map(({ name, value, valueFrom }) => [name, value ?? secret[valueFrom.secretKeyRef.key]]),
      );
    return { spec, pod, container, env };
  }

  it('passes helm lint', async () => {
    await run('helm', ['lint', '--strict', CHART, ...flags({})]);
  });

  it.each([
    [{ 'image.repository': '' }, 'repository'],
    [{ 'temporal.address': '' }, 'address'],
    [{ 'store.url': '/folder' }, 'url'],
    [{ 'api.replicas': 0 }, 'replicas'],
    [{ 'runner.tunResource': '' }, 'runner.tunResource'],
    [{ 'runner.isolation': 'some' }, 'isolation'],
    [{ 'temporal.privateCa': true }, 'temporal.auth=mtls'],
    [{ 'settings.MEANWHILE_TASK_QUEUE': 'other' }, 'the chart sets it'],
  ])('refuses %j', async (values, message) => {
    await expect(render(values)).rejects.toMatchObject({ stderr: expect.stringContaining(message) });
  });

  it('takes workers from zero on both queue types, and lets a removed one finish its calls', async () => {
    const { spec, pod, env } = await render();
    expect(spec('ScaledObject', 'worker')).toMatchObject({
      scaleTargetRef: { name: 'meanwhile-worker' },
      minReplicaCount: 0,
      triggers: [{ type: 'temporal', metadata: { queueTypes: 'workflow,activity', activationTargetQueueSize: '0' } }],
    });
    expect(spec('Deployment', 'worker').replicas).toBeUndefined();
    const grace = Number(env('worker').MEANWHILE_GRACE_SECONDS);
    expect(grace).toBeGreaterThanOrEqual(600);
    expect(pod('worker').spec.terminationGracePeriodSeconds).toBeGreaterThan(grace + 5);
  });

  it('leaves it to a runner when to go, and starts more beside full ones', async () => {
    const { spec, pod, container } = await render();
    const job = spec('ScaledJob', 'runner');
    expect(job).toMatchObject({ rollout: { strategy: 'gradual' }, scalingStrategy: { strategy: 'accurate' } });
    expect(job.jobTargetRef.activeDeadlineSeconds).toBeUndefined();
    expect(container('runner').args).toContain('--exit-when-idle');
    expect(container('runner').livenessProbe).toBeUndefined();
    const budget = spec('PodDisruptionBudget', 'runner');
    expect(budget.minAvailable).toBeGreaterThan(job.maxReplicaCount);
    expect(pod('runner').metadata.labels).toMatchObject(budget.selector.matchLabels);
  });

  it.each([
    ['userNamespace', 'bubblewrap', false, { procMount: 'Unmasked', capabilities: { drop: ['ALL'] } }],
    ['privileged', 'bubblewrap', undefined, { privileged: true }],
    ['none', 'none', undefined, { seccompProfile: { type: 'RuntimeDefault' } }],
  ])('runs as a plain user with isolation %s', async (isolation, sandbox, hostUsers, context) => {
    const { pod, container, env } = await render({ 'runner.isolation': isolation });
    expect(env('runner').MEANWHILE_SANDBOX).toBe(sandbox);
    expect(pod('runner').spec.hostUsers).toBe(hostUsers);
    expect(container('runner').securityContext).toMatchObject(context);
    for (const role of ROLES) {
      expect(pod(role).spec).toMatchObject({ enableServiceLinks: false, securityContext: { runAsNonRoot: true } });
    }
  });

  it.each([
    [{}, undefined],
    [{ 'temporal.auth': 'apiKey' }, ['apiKey']],
    [{ 'temporal.auth': 'mtls', 'temporal.privateCa': true }, ['cert', 'key', 'ca']],
  ])('gives each role, and KEDA, only the variables that it reads, with %j', async (values, parameters) => {
    const { spec, env } = await render(values);
    const holders = (name) => ROLES.filter((role) => name in env(role));
    expectOnlySettings(ROLES.flatMap((role) => Object.keys(env(role))));
    expect(holders('MEANWHILE_API_TOKEN')).toEqual(['api']);
    expect(holders('ANTHROPIC_API_KEY')).toEqual(['worker']);

    const references = spec('TriggerAuthentication', 'temporal')?.secretTargetRef;
    expect(references?.map(({ parameter }) => parameter)).toEqual(parameters);
    for (const { key } of references ?? []) expect(holders(key)).toEqual(ROLES);
    for (const { triggers } of [spec('ScaledObject', 'worker'), spec('ScaledJob', 'runner')]) {
      expect(triggers[0].authenticationRef?.name).toBe(parameters && 'meanwhile-temporal');
    }
  });

  it('writes numbers and objects in `settings` as the roles read them', async () => {
    const prices = { mine: { input: 1, output: 2, cacheRead: 0.1, cacheWrite: 1.25 } };
    const { env } = await render({
      'settings.MEANWHILE_PRICES': prices,
      'worker.settings.MEANWHILE_CONTEXT_TOKENS': 1_000_000,
    });
    expect(JSON.parse(env('api').MEANWHILE_PRICES)).toEqual(prices);
    expect(ROLES.map((role) => env(role).MEANWHILE_CONTEXT_TOKENS)).toEqual([undefined, '1000000', undefined]);
  });

  /** The number that KEDA's scaler asks Temporal for. */
  async function backlog(connection, { namespace, taskQueue, queueTypes }) {
    const ENHANCED = 1;
    const { versionsInfo } = await connection.workflowService.describeTaskQueue({
      namespace,
      taskQueue: { name: taskQueue },
      apiMode: ENHANCED,
      taskQueueTypes: queueTypes.split(',').map((type) => ({ workflow: 1, activity: 2 })[type]),
      reportStats: true,
    });
    return Object.values(versionsInfo)
      .flatMap(({ typesInfo }) => Object.values(typesInfo))
      .reduce((sum, { stats }) => sum + Number(stats?.approximateBacklogCount ?? 0), 0);
  }

  it.skipIf(!hasPrograms('weed', 'bwrap', 'slirp4netns'))('carries a run from zero, as plain processes', async () => {
    const [model, s3] = [await startModel(), await startS3()];
    const connection = await Connection.connect({ address: inject('temporalAddress') });
    cleanups.push(
      () => s3.close(),
      () => connection.close(),
    );
    const { spec, container, env } = await render({
      'temporal.taskQueue': `q${randomUUID().slice(0, 8)}`,
      'store.url': s3.env.MEANWHILE_STORE,
      'store.endpoint': s3.env.AWS_ENDPOINT_URL,
      'worker.settings.ANTHROPIC_BASE_URL': model.env.ANTHROPIC_BASE_URL,
      'runner.idleSeconds': 5,
    });

    function startPod(role) {
      const { args, ports: declared, readinessProbe } = container(role);
      const { path, port: portName } = readinessProbe.httpGet;
      const port = declared.find(({ name }) => name === portName).containerPort;
      return startRole({ args, env: env(role, { ...SECRETS, ...s3.env, ...model.env }), probe: { port, path } });
    }

    async function scaleFromZero(kind, role) {
      await expect.poll(() => backlog(connection, spec(kind, role).triggers[0].metadata)).toBeGreaterThan(0);
      return startPod(role);
    }

    const { client } = await startPod('api');
    const { id } = await client.createRun({ prompt: 'Build it.' });
    await scaleFromZero('ScaledObject', 'worker');
    const runner = await scaleFromZero('ScaledJob', 'runner');
    expect((await runner.exited).exitCode).toBe(0);
    await expectWholeRun(client, id);
  });
});
