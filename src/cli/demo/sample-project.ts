/** A project with a slow test suite, one bug, and a README to write. */
export const SAMPLE_PROJECT: Record<string, string> = {
  'package.json': `${JSON.stringify({ name: 'basket', type: 'module', scripts: { test: 'node test.js' } }, null, 2)}\n`,
  'README.md': '# basket\n\nTODO\n',
  'basket.js': `export function total(items, discountPercent = 0) {
  const sum = items.reduce((cents, item) => cents + item.cents * item.quantity, 0);
  return Math.round(sum - discountPercent);
}
`,
  'test.js': `import { setTimeout as sleep } from 'node:timers/promises';
import { total } from './basket.js';

const items = [{ cents: 500, quantity: 2 }];
const cases = [['no discount', total(items), 1000], ['10% off', total(items, 10), 900]];
for (const [name, actual, expected] of cases) {
  await sleep(1500); // Stands for a real suite's work.
  console.log(actual === expected ? \`ok   \${name}\` : \`FAIL \${name}: expected \${expected}, got \${actual}\`);
  if (actual !== expected) process.exitCode = 1;
}
`,
};
