import { Command } from 'commander';
import { startSplitStack } from '../support/split-stack.js';
import { startStack } from '../support/stack.js';
import { runChaos } from './chaos.js';

const options = new Command('npm run chaos --')
  .option('--seed <number>', 'decides the commands, the victims and the pauses', Number, 1)
  .option('--kills <count>', 'how many kill -9', Number, 100)
  .option('--commands <count>', 'at least this many', Number, 1000)
  .option('--concurrency <count>', 'runs at once', Number, 20)
  .option('--split', 'separate API, workers and runners on an S3 store; needs `weed` on PATH')
  .parse()
  .opts();

const tally = await runChaos(options.split ? startSplitStack : startStack, { ...options, progress: console.error });
console.log(
  `seed ${options.seed}: ${tally.runs} runs, ${tally.commands} commands, kills ${JSON.stringify(tally.kills)}`,
);
console.log(`${tally.reportedLost} reported as lost, each after its supervisor was killed`);
for (const [kind, details] of Object.entries(tally.faults))
  console.log(`${details.length} ${kind}`, ...details.slice(0, 5).map((detail) => `\n    ${detail}`));
process.exit(Object.values(tally.faults).flat().length === 0 ? 0 : 1);
