// Baseline A: the loop in one process, with no durability. Runs the named scripts one after another.
import { loop } from './loop.js';
import * as steps from './shared.js';

for (const model of process.argv.slice(2)) await loop(steps, model);
