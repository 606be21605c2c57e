import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import type { RunStore } from '../../store/run-store.js';
import { getCommand } from '../../store/transcript.js';
import type { CommandInput } from '../../workflows/activity-types.js';
import type { RunFolder } from '../run-folder.js';
import { SEGMENT_BYTES } from './log.js';
import type { TaskFolder } from './task-folder.js';

const SUPERVISOR = fileURLToPath(new URL('./supervisor.pl', import.meta.url));
const PRCTL_SYSCALL: Partial<Record<NodeJS.Architecture, string>> = { x64: '157', arm64: '167', riscv64: '167' };

/**
 * The command comes on a descriptor: an argument could not pass 128 KB, and `pkill -f` in the command
 * would match its own shell.
 */
const READ_AND_RUN = `IFS= read -r -d '' MEANWHILE_COMMAND <&3; exec 3<&-; eval "$MEANWHILE_COMMAND"`;

export interface Programs {
  perl: string;
  bash: string;
}

export interface PreparedCommand {
  task: TaskFolder;
  isService: boolean;
  /** Starts a supervisor, which exits at once if the folder is claimed. Settles when the supervisor exits. */
  launch(): Promise<void>;
}

export type PrepareCommand = (data: RunStore, folder: RunFolder, input: CommandInput) => Promise<PreparedCommand>;

export function commandLauncher({ perl, bash }: Programs, baseEnv: Record<string, string>): PrepareCommand {
  return async (data, folder, { key, source, timeoutSeconds }) => {
    const [spec, bashInput] = await Promise.all([data.read('spec'), getCommand(data, source)]);
    const task = folder.task(key);
    task.writeCommand(bashInput.command);

    const [markerName = '', markerValue] = task.marker.split('=');
    const commandEnv = { ...baseEnv, ...spec.env, [markerName]: markerValue };
    const env = {
      ...Object.fromEntries(Object.entries(commandEnv).map(([name, value]) => [`PASS_${name}`, value])),
      OPTION_CWD: folder.workspace,
      OPTION_SEGMENT: String(SEGMENT_BYTES),
      OPTION_PRCTL: PRCTL_SYSCALL[process.arch],
      OPTION_TIMEOUT: timeoutSeconds?.toString(),
      OPTION_NOTIFY: bashInput.notify_on,
      OPTION_STDIN: bashInput.stdin ? '1' : undefined,
    };
    const args = [SUPERVISOR, task.path, bash, '--norc', '--noprofile', '-c', READ_AND_RUN, 'bash'];
    return {
      task,
      isService: bashInput.service === true,
      async launch() {
        const supervisor = execa(perl, args, {
          env,
          extendEnv: false,
          detached: true,
          cleanup: false,
          stdio: 'ignore',
          reject: false,
        });
        supervisor.unref();
        const { shortMessage } = await supervisor;
        if (!task.isClaimed)
          throw new Error(
            `A supervisor could not claim ${task.path}. Is the disk full? ${shortMessage?.split(':')[0]}`,
          );
      },
    };
  };
}
