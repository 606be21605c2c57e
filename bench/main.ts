import { cpus } from 'node:os';
import { Argument, Command } from 'commander';
import { cache } from './cache.js';
import { latency, plan } from './latency.js';
import { largeBodies, lists, listsOnS3 } from './lists.js';
import { endurance, growth } from './long-runs.js';
import { reads } from './reads.js';
import { recovery } from './recovery.js';
import { listeners, requests } from './requests.js';
import { report, timed } from './rig.js';
import { coldWorker, largeRepository } from './roles.js';
import { blocks, diffMemory, restores, smallEdit } from './saves.js';
import { busy, waiting } from './scale.js';

const BENCHMARKS = {
  latency,
  plan,
  reads,
  growth,
  endurance,
  busy,
  waiting,
  repository: largeRepository,
  edit: smallEdit,
  restores,
  diff: diffMemory,
  blocks,
  cold: coldWorker,
  lists,
  's3-lists': listsOnS3,
  bodies: largeBodies,
  recovery,
  cache,
  requests,
  listeners,
};

function reportFailure(name, error) {
  report(`\`${name}\``, `failed: ${String(error.message).split('\n')[0]}`);
  console.error(error);
  process.exitCode = 1;
}

const names = new Argument('[names...]', 'which to run')
  .choices(Object.keys(BENCHMARKS))
  .default(Object.keys(BENCHMARKS), 'all');
const [chosen] = new Command('npm run bench --').addArgument(names).parse().processedArgs;

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, scripted model\n\n| Measure | Figure | Beside |\n|---|---|---|`,
);
for (const name of chosen) {
  const took = await timed(() => BENCHMARKS[name]().catch((error) => reportFailure(name, error)));
  console.error(`${name} took ${(took / 1000).toFixed(0)} s`);
}
