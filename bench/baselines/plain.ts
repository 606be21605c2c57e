// Baseline A: the loop in one process, with no durability.
import { loop } from './loop.js';
import * as steps from './shared.js';
import { takeJobs } from './take-jobs.js';

await takeJobs((model) => loop(steps, model));
