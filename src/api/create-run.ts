import { randomBytes } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { hasPrice } from '../activities/model/catalogue.js';
import type { CreateRun, Limits } from '../contract/requests.js';
import type { Settings } from '../server/settings.js';
import { Catalog, type RunRecord } from '../store/catalog.js';
import { hashOf } from '../store/run-store.js';
import { namesPrivateAddress } from '../support/addresses.js';
import { preview } from '../support/text.js';
import type { Courier } from './courier.js';
import type { ApiDependencies } from './dependencies.js';
import { ApiError } from './errors.js';

const DEFAULT_VERIFY_ATTEMPTS = 3;

export function checkCostLimit(limits: Limits | undefined, model: string, settings: Settings): void {
  if (limits?.maxCostUsd === undefined || hasPrice(model, settings.MEANWHILE_PRICES)) return;
  throw new ApiError(
    'invalid_request',
    `limits.maxCostUsd: no price is known for the model ${model}. The operator can give one in MEANWHILE_PRICES.`,
  );
}

/** Without credentials, which a caller may have renewed between two tries. */
function fingerprintOf({ webhook, workspace, ...rest }: CreateRun): string {
  const git = workspace?.git && { ...workspace.git, url: workspace.git.url.replace(/\/\/[^/]*@/, '//') };
  return hashOf(stringify({ ...rest, webhook: webhook?.url, workspace: { ...workspace, git } }) ?? '');
}

function recordFor(request: CreateRun, id: string, { settings, placementQueue }: ApiDependencies): RunRecord {
  const { setup, verify } = request;
  return {
    config: {
      run: { id, incarnation: randomBytes(8).toString('hex') },
      placementQueue,
      limits: request.limits ?? {},
      approvals: request.approvals ?? 'none',
      setup: setup ? { preview: preview(setup) } : undefined,
      verify: verify && {
        preview: preview(verify.command),
        maxAttempts: verify.maxAttempts ?? DEFAULT_VERIFY_ATTEMPTS,
      },
      hasWebhook: request.webhook !== undefined,
      tuning: {
        foregroundSeconds: settings.MEANWHILE_FOREGROUND_SECONDS,
        readySeconds: settings.MEANWHILE_READY_SECONDS,
        outageSeconds: settings.MEANWHILE_MODEL_OUTAGE_SECONDS,
        maxHistoryEvents: settings.MEANWHILE_MAX_HISTORY_EVENTS,
      },
    },
    fingerprint: fingerprintOf(request),
    createdAt: Date.now(),
    summary: preview(request.prompt),
    model: request.model ?? settings.MEANWHILE_MODEL,
    metadata: request.metadata ?? {},
    workflowId: `${settings.MEANWHILE_TASK_QUEUE}-${id}`,
  };
}

async function checkRequest(
  { limits, webhook, workspace }: CreateRun,
  model: string,
  { settings, workspaces }: ApiDependencies,
): Promise<void> {
  checkCostLimit(limits, model, settings);
  if (webhook && !settings.MEANWHILE_WEBHOOK_ALLOW_PRIVATE && namesPrivateAddress(new URL(webhook.url))) {
    throw new ApiError(
      'invalid_request',
      'webhook.url: private and loopback addresses need MEANWHILE_WEBHOOK_ALLOW_PRIVATE=true',
    );
  }
  if (workspace?.path) await workspaces.checkPath(workspace.path);
}

export async function createRun(
  request: CreateRun,
  courier: Courier,
  deps: ApiDependencies,
): Promise<{ record: RunRecord; isNew: boolean }> {
  const catalog = new Catalog(deps.store);
  const id = request.id ?? `run_${randomBytes(8).toString('hex')}`;
  const record = recordFor(request, id, deps);
  const repeated = (existing: RunRecord | undefined): { record: RunRecord; isNew: boolean } => {
    if (existing?.fingerprint !== record.fingerprint)
      throw new ApiError('conflict', `id: the run ${id} exists, and was made with another body`);
    return { record: existing, isNew: false };
  };
  const existing = request.id && (await catalog.find(id));
  if (existing) return repeated(existing);
  await checkRequest(request, record.model, deps);

  return courier.accept(id, async () => {
    // All of the run is stored before the record that makes it exist.
    const data = catalog.dataOf(record.config.run);
    const { prompt, workspace = {}, system, effort, env, setup, verify, webhook } = request;
    await Promise.all([
      data.write('spec', { model: record.model, system, effort, env, setup, verify, webhook }),
      data.write('workspace', workspace),
      data.write('messages/1', { id: '', text: prompt }),
    ]);
    if (await catalog.add(record)) {
      deps.log.info({ runId: id }, 'run created');
      return { record, isNew: true };
    }
    await deps.store.remove(data.root);
    return repeated(await catalog.find(id));
  });
}
