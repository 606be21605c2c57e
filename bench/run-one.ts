import { BENCHMARKS } from './benchmarks.js';

try {
  await BENCHMARKS[process.argv[2]]();
} catch (error) {
  console.error(error);
  // What it left under way could keep the process alive.
  process.exit(1);
}
