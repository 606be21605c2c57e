// Runs each benchmark in a process of its own, so that one that throws, crashes or hangs loses no other's rows.
// Progress goes to stderr, and the tables of docs/performance.md to stdout.
import { cpus } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { execaNode } from 'execa';
import { BENCHMARKS, LANES, SECTIONS } from './benchmarks.js';

const TIMEOUT_MINUTES = 10;

const all = Object.keys(BENCHMARKS);
const command = new Command('npm run bench --')
  .addArgument(new Argument('[names...]', 'which to run').choices(all).default(all, 'all'))
  .option('--small', 'at sizes that only show that they work')
  .parse();
const [chosen] = command.processedArgs;
const { small } = command.opts();

const rowsOf = {};
const lineOf = (cells) => `| ${cells.join(' | ')} |`;

async function run(name) {
  const rows = [];
  rowsOf[name] = rows;
  const child = execaNode(join(import.meta.dirname, 'run-one.ts'), [name], {
    env: { BENCH_SMALL: small ? 'yes' : '' },
    ipc: false,
    stderr: 'inherit',
    timeout: TIMEOUT_MINUTES * 60_000,
    reject: false,
  });
  for await (const line of child) {
    rows.push(JSON.parse(line));
    console.error(lineOf(Object.values(rows.at(-1))));
  }
  const { failed, timedOut, durationMs } = await child;
  console.error(`${name} ${failed ? 'failed after' : 'took'} ${(durationMs / 1000).toFixed(0)} s`);
  if (!failed) return;
  rows.push({ Measure: `\`${name}\``, Figure: 'failed', Beside: timedOut ? `after ${TIMEOUT_MINUTES} minutes` : '' });
  process.exitCode = 1;
}

async function runInOrder(names) {
  for (const name of names) if (chosen.includes(name)) await run(name);
}

/** Rows with the same columns share a table. */
function tablesOf(rows) {
  const tables = new Map();
  for (const row of rows) {
    const head = `${lineOf(Object.keys(row))}\n|${'---|'.repeat(Object.keys(row).length)}`;
    tables.set(head, `${tables.get(head) ?? head}\n${lineOf(Object.values(row))}`);
  }
  return [...tables.values()];
}

await runInOrder(all.filter((name) => !LANES.flat().includes(name)));
await Promise.all(LANES.map(runInOrder));

console.log(
  `On ${cpus().length} × ${cpus()[0].model}, with Node ${process.version}${small ? ', at small sizes' : ''}.`,
);
for (const [heading, benchmarks] of Object.entries(SECTIONS)) {
  const tables = tablesOf(Object.keys(benchmarks).flatMap((name) => rowsOf[name] ?? []));
  if (tables.length > 0) console.log(`\n### ${heading}\n\n${tables.join('\n\n')}`);
}
console.error(`\nIn all, ${(process.uptime() / 60).toFixed(1)} minutes`);
