import { UI_PORT_OFFSET } from '../server/embedded-temporal.js';
import { serve } from '../server/serve.js';
import { readSettings, tokenFile } from '../server/settings.js';

export interface ServeOptions {
  host?: string;
  port?: string;
  dataDir?: string;
  temporalPort?: string;
}

export const showProgress = (message: string): void => console.error(`meanwhile: ${message}`);

/** Resolves at the first of the signals that ask a program to stop. npm repeats them, so later ones are ignored. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}

export async function serveCommand({ host, port, dataDir, temporalPort }: ServeOptions): Promise<void> {
  const flags = {
    MEANWHILE_HOST: host,
    MEANWHILE_PORT: port,
    MEANWHILE_DATA_DIR: dataDir,
    MEANWHILE_TEMPORAL_PORT: temporalPort,
  };
  const settings = readSettings({
    ...process.env,
    ...Object.fromEntries(Object.entries(flags).filter(([, value]) => value)),
  });
  // Heard from the start: Temporal may be up before the rest is.
  const stopping = stopRequested();
  const server = await serve(settings, showProgress);
  const lines = [
    `Meanwhile is listening on ${server.url}`,
    `  token:       ${settings.MEANWHILE_API_TOKEN ? 'MEANWHILE_API_TOKEN' : tokenFile(settings)}`,
    !settings.TEMPORAL_ADDRESS &&
      `  Temporal UI: http://127.0.0.1:${settings.MEANWHILE_TEMPORAL_PORT + UI_PORT_OFFSET}`,
    `  model:       ${settings.ANTHROPIC_API_KEY ? settings.MEANWHILE_MODEL : 'none; runs will fail until ANTHROPIC_API_KEY is set'}`,
  ];
  console.log(lines.filter(Boolean).join('\n'));
  try {
    await Promise.race([stopping, server.done]);
    showProgress(
      `stopping; model calls get ${settings.MEANWHILE_GRACE_SECONDS} s to finish, and commands keep running`,
    );
  } finally {
    await server.stop();
  }
  process.exit(0);
}
