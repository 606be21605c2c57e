// One network for each run: its commands reach each other and, through slirp4netns, the outside.
// It is started like a command, under a supervisor, so it outlives the runner and ends with the run.
import { networkInterfaces } from 'node:os';
import { fileURLToPath } from 'node:url';
import { hasMarker } from '../../support/processes.js';
import { excerptOf } from '../commands/log.js';
import { runFor, supervise } from '../commands/supervisor.js';
import type { TaskFolder } from '../commands/task-folder.js';
import type { RunFolder } from '../run-folder.js';
import { bashOn } from './sandbox.js';

const HOLDER = fileURLToPath(new URL('./network.pl', import.meta.url));
const START_SECONDS = 60;
/** Cloud metadata services, which hand out the machine's credentials. */
const LINK_LOCAL = '169.254.0.0/16';
export const NAMESERVER = '10.0.2.3';

const START = `
read -r holder < <(exec "$UNSHARE" --user --map-root-user --net "$PERL" "$HOLDER" $DENIED) || exit
if [ "$SLIRP" ]; then
  read -r -n 1 < <(exec "$SLIRP" --configure --mtu=65520 --disable-host-loopback --ready-fd=4 "$holder" tap0 4>&1 >&2) || exit
fi
echo "holder=$holder"`;

export interface NetworkPrograms {
  bash: string;
  perl: string;
  unshare: string;
  slirp4netns: string;
}

/** A server that listens on all of the machine's addresses could otherwise be reached from outside. */
function ownAddresses(): string[] {
  const all = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  return all.filter(({ family, internal }) => family === 'IPv4' && !internal).map(({ address }) => `${address}/32`);
}

export class RunNetworks {
  constructor(
    private readonly programs: NetworkPrograms,
    private readonly denied: string[],
  ) {}

  /** The pid of the process that holds the run's network. Nothing where `task` no longer needs it. */
  holderFor(folder: RunFolder, task: TaskFolder, outside: boolean): Promise<number | undefined> {
    return folder.exclusively(async () => {
      // Each earlier active period of the run has left one that has ended.
      for (let count = 1; !task.isClaimed; count++) {
        const network = folder.task(`network-${count}`);
        const isNew = !network.isClaimed;
        const { pid, log } = await this.#start(network, outside);
        if (pid && hasMarker(pid, network.marker)) return pid;
        if (!isNew) continue;
        await network.stop();
        throw new Error(`The sandbox's network did not start: ${log.trim()}`);
      }
      return undefined;
    });
  }

  async #start(network: TaskFolder, outside: boolean): Promise<{ pid?: number; log: string }> {
    if (!network.ending()) {
      const { bash, perl, unshare, slirp4netns } = this.programs;
      const env = {
        UNSHARE: unshare,
        PERL: perl,
        HOLDER,
        SLIRP: outside ? slirp4netns : '',
        DENIED: [LINK_LOCAL, ...ownAddresses(), ...this.denied].join(' '),
      };
      network.writeCommand(START);
      await runFor(
        network,
        () => supervise(perl, network, { program: bashOn(bash, START), cwd: '/', env }),
        START_SECONDS,
      );
    }
    const log = await excerptOf(network.log);
    return { pid: Number(/^holder=(\d+)$/m.exec(log)?.[1]) || undefined, log };
  }
}
