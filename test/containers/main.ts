// Builds the image and runs the three roles as containers. docs/deployment.md says what it shows.
import { program } from 'commander';
import which from 'which';
import { CHECKS, script } from './checks.js';
import { Containers } from './containers.js';

const collect = (option, earlier) => [...earlier, option];
program
  .name('npm run containers --')
  .argument('<base-image>', "the Dockerfile's NODE_IMAGE: Debian, with Node, npm and a user 1000")
  .option('--podman <option>', 'for every podman command; may be repeated, like the next two', collect, [])
  .option('--build <option>', 'for `podman build`', collect, [])
  .option('--run <option>', 'for `podman run`', collect, [])
  .option('--tun <device>', "the runner's /dev/net/tun, where user 1000 may not open the host's")
  .showHelpAfterError()
  .parse();

const missing = ['podman', 'docker-compose', 'weed'].filter((name) => !which.sync(name, { nothrow: true }));
if (missing.length > 0) {
  console.error(`${missing.join(' and ')} must be on PATH.`);
  process.exit(2);
}

const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupted.abort());
const containers = new Containers(program.opts(), interrupted.signal);

const steps = {
  'the image builds': () => containers.build(program.args[0]),
  'api, worker and runner pass their health checks': () => containers.start(script),
  ...CHECKS,
};

let hasFailed = false;
for (const [claim, step] of Object.entries(steps)) {
  try {
    interrupted.signal.throwIfAborted();
    await step(containers);
    console.log(`ok      ${claim}`);
  } catch (error) {
    await containers.printLogs();
    console.error(error.shortMessage ? error.message : error);
    console.log(`FAILED  ${claim}`);
    hasFailed = true;
    break;
  }
}
const isClean = await containers.close();
process.exit(hasFailed || !isClean ? 1 : 0);
