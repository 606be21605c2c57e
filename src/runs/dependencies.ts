import type { Client } from '@temporalio/client';
import type { MetricMeter } from '@temporalio/common';
import type { Tuning } from '../domain/run-config.js';
import type { Prices } from '../model/catalogue.js';
import type { Services } from '../store/services.js';
import type { WorkspaceAccess } from './workspace-access.js';

/** The operator's settings that bear on runs. */
export interface RunPolicy {
  taskQueue: string;
  placementQueue: string;
  defaultModel: string;
  prices: Prices;
  previews: boolean;
  tuning: Tuning;
  maxActiveRuns?: number;
  allowsPrivateWebhooks: boolean;
}

export interface RunDependencies extends Services {
  policy: RunPolicy;
  temporal: Client;
  temporalUrl(workflowId: string): string | null;
  workspaces: WorkspaceAccess;
  metrics: MetricMeter;
  shutdown: AbortSignal;
}
