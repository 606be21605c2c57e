import { MeanwhileClient } from '../client/client.js';
import { httpUrl, readSettings, tokenFile } from '../server/settings.js';
import { readIfExists } from '../support/atomic-file.js';
import { UsageError } from '../support/errors.js';

export interface ConnectOptions {
  url?: string;
  json?: boolean;
}

/** Finds the server by the same settings as `serve` does. */
export function connect({ url }: ConnectOptions): MeanwhileClient {
  const settings = readSettings({ ...process.env, MEANWHILE_URL: url ?? process.env.MEANWHILE_URL });
  const token = settings.MEANWHILE_API_TOKEN ?? readIfExists(tokenFile(settings))?.toString().trim();
  if (!token) {
    throw new UsageError(
      `There is no API token in ${tokenFile(settings)}. Start \`meanwhile serve\` here, or set MEANWHILE_API_TOKEN or MEANWHILE_DATA_DIR.`,
    );
  }
  return new MeanwhileClient({
    url: settings.MEANWHILE_URL ?? httpUrl(settings.MEANWHILE_HOST, settings.MEANWHILE_PORT),
    token,
  });
}
