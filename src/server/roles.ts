// Wires the worker's and the runner's activities to what they depend on.
import { ApplicationFailure } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import which from 'which';
import { fileActivities } from '../activities/files/activities.js';
import { type Handlers, type Services, toActivities } from '../activities/harness.js';
import { modelActivities } from '../activities/model/activities.js';
import { journalActivities } from '../activities/run/activities.js';
import { webhookActivities } from '../activities/run/webhook.js';
import { RunnerHome } from '../activities/run-folder.js';
import { shellActivities } from '../activities/shell/activities.js';
import { baseEnvironment } from '../activities/shell/environment.js';
import { commandLauncher, type Programs } from '../activities/shell/launch.js';
import { Reporter } from '../activities/shell/reporter.js';
import { CommandWatcher } from '../activities/shell/watcher.js';
import { workspaceActivities } from '../activities/workspace/activities.js';
import { gitWith } from '../activities/workspace/git.js';
import { retireOldRuns } from '../activities/workspace/retention.js';
import { Workspaces } from '../activities/workspace/workspaces.js';
import { UsageError } from '../support/errors.js';
import { repeat } from '../support/repeat.js';
import type { RunnerActivities, WorkerActivities } from '../workflows/activity-types.js';
import type { Settings } from './settings.js';
import { workflowUrl } from './temporal.js';

const SWEEP_MS = 3000;
const RETENTION_SWEEP_MS = 3_600_000;

export function workerActivities(settings: Settings, services: Services): object {
  const model = {
    apiKey: settings.ANTHROPIC_API_KEY,
    baseUrl: settings.ANTHROPIC_BASE_URL,
    idleSeconds: settings.MEANWHILE_MODEL_IDLE_SECONDS,
    maxOutputTokens: settings.MEANWHILE_MAX_OUTPUT_TOKENS,
    contextTokens: settings.MEANWHILE_CONTEXT_TOKENS,
    prices: settings.MEANWHILE_PRICES,
  };
  const handlers: Handlers<keyof WorkerActivities> = {
    ...journalActivities,
    ...modelActivities(model, services.feed),
    ...webhookActivities({
      allowPrivate: settings.MEANWHILE_WEBHOOK_ALLOW_PRIVATE,
      temporalUrl: (id) => workflowUrl(settings, id),
    }),
  };
  return toActivities(handlers, services);
}

export function findRunnerPrograms(): Programs {
  if (process.platform !== 'linux')
    throw new UsageError('Commands run on Linux only. Use WSL 2, a container or a virtual machine.');
  const find = (name: string): string => {
    const path = which.sync(name, { nothrow: true });
    if (!path) throw new UsageError(`${name} is needed to run commands, and is not on PATH.`);
    return path;
  };
  find('git');
  return { perl: find('perl'), bash: find('bash') };
}

export interface Runner {
  activities: object;
  workspaces: Workspaces;
  /** Stops no command. */
  stop(): void;
}

export function startRunner(settings: Settings, queue: string, temporal: Client, services: Services): Runner {
  const { MEANWHILE_DATA_DIR: dataDir, MEANWHILE_WORKSPACE_ROOTS: workspaceRoots } = settings;
  const home = new RunnerHome(dataDir);
  const env = baseEnvironment(settings.env, settings.MEANWHILE_PASS_ENV);
  const prepare = commandLauncher(findRunnerPrograms(), env);
  const workspaces = new Workspaces(home, gitWith(env), { dataDir, workspaceRoots });
  const watcher = new CommandWatcher(
    home,
    prepare,
    new Reporter(temporal),
    settings.MEANWHILE_RUNNER_MAX_TASKS,
    services,
  );

  const shutdown = new AbortController();
  const retire = (): Promise<void> => retireOldRuns(workspaces, settings.MEANWHILE_RETENTION_DAYS, services);
  void repeat(
    { name: 'the sweep of commands', everyMs: SWEEP_MS, run: () => watcher.sweep() },
    shutdown.signal,
    services.log,
  );
  void repeat(
    { name: 'the removal of old workspaces', everyMs: RETENTION_SWEEP_MS, run: retire },
    shutdown.signal,
    services.log,
  );

  const handlers: Handlers<keyof RunnerActivities> = {
    ...workspaceActivities(workspaces, queue),
    ...shellActivities(home, prepare, watcher, shutdown.signal),
    ...fileActivities(home),
  };
  return {
    activities: toActivities(handlers, services),
    workspaces,
    stop() {
      shutdown.abort(ApplicationFailure.retryable('The runner is restarting.', 'shutdown'));
      watcher.close();
    },
  };
}
