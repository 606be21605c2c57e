import { createServer, type RequestListener } from 'node:http';
import { join, resolve } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { destination, type Logger, pino } from 'pino';
import { createApp } from '../api/app.js';
import { localWorkspaceAccess } from '../api/workspace-access.js';
import { localFeed } from '../store/feed.js';
import { folderStore } from '../store/folder-store.js';
import { checkFormat } from '../store/store.js';
import { UsageError } from '../support/errors.js';
import { ensureToken, lockDataFolder } from './data-folder.js';
import { startEmbeddedTemporal } from './embedded-temporal.js';
import { listen } from './listen.js';
import { findRunnerPrograms, startRunner, workerActivities } from './roles.js';
import { httpUrl, type Settings } from './settings.js';
import { connectClient } from './temporal.js';
import { findTemporalCli } from './temporal-cli.js';
import { startWorker } from './temporal-worker.js';

export interface Server {
  url: string;
  token: string;
  /** Rejects if a part of the server fails for good. */
  done: Promise<void>;
  /** Lets model calls finish within the grace period, and stops no command. */
  stop(): Promise<void>;
}

export function createLog(settings: Settings): Logger {
  return pino({ level: settings.MEANWHILE_LOG_LEVEL, base: undefined }, destination({ dest: 2, sync: true }));
}

const stillStarting: RequestListener = (_, response) => {
  response.writeHead(503, { 'content-type': 'application/json', 'retry-after': '1' });
  response.end(JSON.stringify({ error: { code: 'unavailable', message: 'The server is starting.' } }));
};

/** The API, the worker and the runner in one process, with Temporal beside it unless there is one already. */
export async function serve(given: Settings, progress: (message: string) => void): Promise<Server> {
  const undo: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (let step = undo.pop(); step; step = undo.pop()) await step();
  };
  try {
    findRunnerPrograms();
    const folder = await lockDataFolder(given.MEANWHILE_DATA_DIR);
    undo.push(folder.release);
    const settings = { ...given, MEANWHILE_DATA_DIR: folder.path };
    if (settings.MEANWHILE_STORE?.includes('://')) throw new UsageError('MEANWHILE_STORE must be a folder.');
    const store = folderStore(resolve(settings.MEANWHILE_STORE ?? join(folder.path, 'store')));
    await checkFormat(store);
    const services = { store, feed: localFeed(), log: createLog(settings) };

    // The port is taken first, so that a clash shows before the slow steps.
    let handle = stillStarting;
    const http = createServer((request, response) => handle(request, response));
    const port = await listen(http, settings.MEANWHILE_HOST, settings.MEANWHILE_PORT, 'MEANWHILE_PORT');
    const closeHttp = (): void => http.close().closeAllConnections();
    undo.push(closeHttp);

    if (!settings.TEMPORAL_ADDRESS) {
      const program = await findTemporalCli(settings.MEANWHILE_TEMPORAL_CLI, progress);
      const place = {
        dataDir: folder.path,
        port: settings.MEANWHILE_TEMPORAL_PORT,
        namespace: settings.TEMPORAL_NAMESPACE,
      };
      undo.push((await startEmbeddedTemporal({ program, ...place, log: services.log })).stop);
    }
    const temporal = await connectClient(settings);
    undo.push(() => temporal.connection.close());

    // One queue for both roles: Temporal hands an activity straight back only on the workflow's own queue.
    const taskQueue = settings.MEANWHILE_TASK_QUEUE;
    const runner = startRunner(settings, taskQueue, temporal, services);
    undo.push(runner.stop);
    const activities = { ...workerActivities(settings, services), ...runner.activities };
    const worker = await startWorker(settings, { taskQueue, activities, runsWorkflows: true }, services.log);
    undo.push(worker.stop, runner.stop);

    const token = ensureToken(settings);
    const shutdown = new AbortController();
    const workspaces = localWorkspaceAccess(runner.workspaces, settings);
    const app = createApp({
      ...services,
      settings,
      token,
      temporal,
      placementQueue: taskQueue,
      workspaces,
      shutdown: shutdown.signal,
    });
    handle = getRequestListener(app.fetch);
    undo.push(closeHttp, () => shutdown.abort());
    return { url: httpUrl(settings.MEANWHILE_HOST, port), token, done: worker.done, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
