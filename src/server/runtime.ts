// Temporal's runtime, which is one for the process. Its exporter serves our metrics beside its own.

import { once } from 'node:events';
import { createServer } from 'node:net';
import type { MetricMeter } from '@temporalio/common';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import type { Logger } from 'pino';
import { listen } from './listen.js';
import type { Settings } from './settings.js';

export async function installRuntime(settings: Settings, log: Logger): Promise<MetricMeter> {
  const { MEANWHILE_HOST: host, MEANWHILE_METRICS_PORT: port } = settings;
  let bindAddress: string | undefined;
  if (port) {
    // The exporter takes only an address, and its own complaint about a port names no setting.
    const probe = createServer();
    await listen(probe, host, port, 'MEANWHILE_METRICS_PORT');
    const { address } = probe.address() as { address: string };
    bindAddress = `${address.includes(':') ? `[${address}]` : address}:${port}`;
    await once(probe.close(), 'close');
  }
  // Failed activities are ours to report: most are answers that the workflow expects.
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    const isError = level === 'ERROR' || message.startsWith('Failing workflow task');
    const isOurs = meta?.sdkComponent === 'workflow';
    log[isError ? 'error' : isOurs ? 'warn' : 'debug']({ ...meta, taskToken: undefined }, message);
  });
  const metrics = bindAddress ? { prometheus: { bindAddress } } : undefined;
  const logging = { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } as const;
  return Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging, metrics } }).metricMeter;
}
