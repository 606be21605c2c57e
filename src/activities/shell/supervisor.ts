import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { MASK } from '../../support/mask.js';
import type { Ending } from '../../workflows/protocol.js';
import { SEGMENT_BYTES } from './log.js';
import type { TaskFolder } from './task-folder.js';

const SUPERVISOR = fileURLToPath(new URL('./supervisor.pl', import.meta.url));
const PRCTL_SYSCALL: Partial<Record<NodeJS.Architecture, string>> = { x64: '157', arm64: '167', riscv64: '167' };
/** For a supervisor that an earlier process started: its death is no event for us. */
const LIVENESS_CHECK_MS = 1000;

export interface Job {
  program: string[];
  cwd: string;
  env: Record<string, string>;
  timeoutSeconds?: number | null;
  notifyOn?: string;
  stdin?: boolean;
  secrets?: string[];
}

export function withPrefix(prefix: string, variables: object): Record<string, string> {
  return Object.fromEntries(Object.entries(variables).map(([name, value]) => [prefix + name, value]));
}

/** Starts a supervisor, which exits at once if the folder is claimed. Settles when the supervisor exits. */
export async function supervise(perl: string, task: TaskFolder, job: Job): Promise<void> {
  const env = {
    ...withPrefix('PASS_', { ...job.env, ...task.markerVariable }),
    ...withPrefix('OPTION_SECRET_', job.secrets ?? []),
    OPTION_MASK: MASK,
    OPTION_CWD: job.cwd,
    OPTION_SEGMENT: String(SEGMENT_BYTES),
    OPTION_PRCTL: PRCTL_SYSCALL[process.arch],
    OPTION_TIMEOUT: job.timeoutSeconds?.toString(),
    OPTION_NOTIFY: job.notifyOn,
    OPTION_STDIN: job.stdin ? '1' : undefined,
  };
  const options = { env, extendEnv: false, detached: true, cleanup: false, stdio: 'ignore', reject: false } as const;
  const supervisor = execa(perl, [SUPERVISOR, task.path, ...job.program], options);
  supervisor.unref();
  const { code, exitCode } = await supervisor;
  if (!task.isClaimed)
    throw new Error(
      `A supervisor could not claim ${task.path} (${code ?? `exit code ${exitCode}`}). Is the disk full?`,
    );
}

/** Launches the command unless its folder is claimed, and waits for its ending, for `seconds`, or for `giveUp`. */
export async function runFor(
  task: TaskFolder,
  launch: () => Promise<void>,
  seconds: number,
  giveUp?: AbortSignal,
): Promise<Ending | undefined> {
  const cleanups: (() => void)[] = [];
  try {
    await new Promise<void>((resolve, reject) => {
      const look = (): void => {
        try {
          if (task.ending() || giveUp?.aborted) resolve();
        } catch (error) {
          reject(error);
        }
      };
      const news = task.onNews(look);
      const timers = [setInterval(look, LIVENESS_CHECK_MS), setTimeout(resolve, seconds * 1000)];
      cleanups.push(() => news?.close(), ...timers.map((timer) => () => clearTimeout(timer)));
      if (task.isClaimed) look();
      else launch().then(look, reject);
    });
  } finally {
    for (const cleanup of cleanups) cleanup();
  }
  return task.ending();
}
