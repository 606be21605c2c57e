import type { Client } from '@temporalio/client';
import type { MetricMeter } from '@temporalio/common';
import type { Settings } from '../server/settings.js';
import type { Services } from '../store/services.js';
import type { WorkspaceAccess } from './workspace-access.js';

export interface ApiDependencies extends Services {
  settings: Settings;
  token: string;
  temporal: Client;
  placementQueue: string;
  workspaces: WorkspaceAccess;
  metrics: MetricMeter;
  shutdown: AbortSignal;
}
