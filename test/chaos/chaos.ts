// Many runs at once, under seeded random kill -9. Only processes of the stack that it started are killed.
import { randomUUID } from 'node:crypto';
import { readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MeanwhileError } from '../../src/client/index.js';
import { RunnerHome } from '../../src/runner/run-folder.js';
import { isAlive, killMarked, processesMarked, signalProcess } from '../../src/support/processes.js';
import { audit } from './audit.js';
import { draw, FILES, script } from './workload.js';

const FAULTS = [
  'commands run twice',
  'endings lost',
  'endings doubled',
  'endings wrong',
  'edits lost or doubled',
  'messages lost or doubled',
  'event streams wrong',
  'invalid model requests',
  'stuck runs',
  'orphan processes',
];
const LONGEST_CALM_MS = 9000;
const STUCK_AFTER_MS = 180_000;

class Tally {
  runs = 0;
  commands = 0;
  reportedLost = 0;
  kills = {};
  faults = Object.fromEntries(FAULTS.map((kind) => [kind, []]));

  fault(kind, detail) {
    this.faults[kind].push(detail);
  }
}

/** As a client would: the same request again until the server answers. */
async function persist(request, signal) {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      if (error instanceof MeanwhileError && error.status !== 503) throw error;
      await sleep(200);
    }
  }
}

async function durableEvents(client, id, options) {
  const events = [];
  for await (const event of client.events(id, options)) if (event.id) events.push(event);
  return events;
}

async function driveRun({ client }, id, env, tally, signal) {
  const ask = (request) => persist(request, signal);
  await ask(() => client.createRun({ id, prompt: id, env, workspace: { files: FILES } }));
  const listening = durableEvents(client, id, { signal });
  listening.catch(() => {});
  const messageWasSent = draw(id, 'message') < 0.5;
  if (messageWasSent) {
    // After the first reply, so that the prompt stays the last text of the first message.
    for await (const event of client.events(id, { signal })) if (event.type === 'model.reply') break;
    await sleep(draw(id, 'when') * 8000);
    await ask(() => client.sendMessage(id, { id: 'once', text: 'A word from the user.' }));
  }
  const { status, error } = await client.wait(id, { signal });
  if (status !== 'completed') throw new Error(`${status}: ${error?.message}`);
  const early = await listening;
  const heard = [...early, ...(await durableEvents(client, id, { signal, after: early.at(-1).id }))];
  const file = async (path) => Buffer.from(await ask(() => client.file(id, path))).toString();
  const [ledger, edits, transcript] = [
    await file('ledger'),
    await file('edits'),
    await ask(() => client.transcript(id)),
  ];
  audit(
    { id, ledger, edits, transcript, heard, stored: await durableEvents(client, id, { signal }), messageWasSent },
    tally,
  );
}

/** The live supervisors of the stack's commands, by the identities that they wrote into their folders. */
async function supervisorsOf(stack) {
  const folders = (await Promise.all(stack.dataDirs.map((dataDir) => new RunnerHome(dataDir).all()))).flat();
  const attempt = (read) => {
    try {
      return read();
    } catch {
      return []; // Not there yet, or removed meanwhile.
    }
  };
  const tasks = folders.flatMap(({ path }) =>
    attempt(() => readdirSync(join(path, 'tasks')).map((key) => join(path, 'tasks', key))),
  );
  return tasks
    .flatMap((task) => attempt(() => readlinkSync(join(task, 'claim'))))
    .filter((identity) => identity !== 'cancelled' && isAlive(identity));
}

async function killSomething(stack, seed, round) {
  const pick = (list, what) => list[Math.floor(draw(seed, round, what) * list.length)];
  const supervisor = draw(seed, round, 'kind') < 0.1 && pick(await supervisorsOf(stack), 'supervisor');
  if (supervisor) {
    signalProcess(supervisor, 'SIGKILL');
    return 'supervisor';
  }
  const victim = pick(stack.victims, 'victim');
  return (await victim.crash()) ? victim.name : undefined;
}

export async function runChaos(startStack, { seed, kills, commands, concurrency, progress = () => {} }) {
  const tally = new Tally();
  const stack = await startStack(script, { MEANWHILE_FOREGROUND_SECONDS: '3', MEANWHILE_MAX_HISTORY_EVENTS: '200' });
  const mark = randomUUID();
  let killed = 0;
  let deadline = Number.POSITIVE_INFINITY;
  try {
    const lane = async () => {
      while (killed < kills || (tally.commands < commands && tally.faults['stuck runs'].length === 0)) {
        const id = `chaos-${seed}-${++tally.runs}`;
        const startedAt = Date.now();
        const giveUp = new AbortController();
        const watchdog = setInterval(
          () => Date.now() > Math.max(deadline, startedAt + STUCK_AFTER_MS) && giveUp.abort(),
          1000,
        );
        await driveRun(stack, id, { CHAOS_MARK: mark }, tally, giveUp.signal).catch((error) =>
          tally.fault('stuck runs', `${id}: ${error.message}`),
        );
        clearInterval(watchdog);
      }
    };
    const lanes = Promise.all(Array.from({ length: concurrency }, lane));
    for (let round = 0; killed < kills; round++) {
      await sleep(draw(seed, round, 'calm') * LONGEST_CALM_MS);
      const victim = await killSomething(stack, seed, round);
      if (!victim) continue;
      tally.kills[victim] = (tally.kills[victim] ?? 0) + 1;
      progress(`kill ${++killed}: ${victim}; ${tally.commands} commands checked`);
    }
    deadline = Date.now() + STUCK_AFTER_MS;
    await lanes;

    for (const fault of stack.model.faults) tally.fault('invalid model requests', fault);
    for (const orphan of [...processesMarked(`CHAOS_MARK=${mark}`), ...(await supervisorsOf(stack))])
      tally.fault('orphan processes', orphan);
    // Only a killed supervisor makes an outcome unknowable.
    if (tally.reportedLost > (tally.kills.supervisor ?? 0))
      tally.fault('endings lost', `${tally.reportedLost} commands were reported as lost`);
    return tally;
  } finally {
    await stack.close();
    await killMarked(`CHAOS_MARK=${mark}`);
  }
}
