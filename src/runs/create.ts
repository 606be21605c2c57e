import { randomBytes } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import type { CreateRun, Limits } from '../contract/requests.js';
import { hasPrice } from '../model/catalogue.js';
import { identityEnv } from '../runner/sandbox/git-defaults.js';
import { isValidEntry } from '../runner/scripts/allowed.js';
import { traitsOf } from '../runner/scripts/traits.js';
import type { Catalog, RunRecord } from '../store/catalog.js';
import { hashOf, type RunStore } from '../store/run-store.js';
import { UploadStore } from '../store/uploads.js';
import { namesPrivateAddress } from '../support/addresses.js';
import { inTurn } from '../support/in-turn.js';
import { type Mask, maskFor } from '../support/mask.js';
import { NO_PREVIEW, preview } from '../support/text.js';
import type { Capacity } from './capacity.js';
import { checkFreeOfSecrets, checkVault, splitCredentials } from './credentials.js';
import type { RunDependencies, RunPolicy } from './dependencies.js';
import { RequestError } from './errors.js';
import { checkImages, putImages } from './given-images.js';
import { checkGivenTools } from './given-tools.js';
import type { Outbox } from './outbox.js';
import type { Renewals } from './renewals.js';

const DEFAULT_VERIFY_ATTEMPTS = 3;

export function checkCostLimit(limits: Limits | undefined, model: string, policy: RunPolicy): void {
  if (limits?.maxCostUsd === undefined || hasPrice(model, policy.prices)) return;
  throw new RequestError(
    'invalid_request',
    `limits.maxCostUsd: no price is known for the model ${model}. The operator can give one in MEANWHILE_PRICES.`,
  );
}

/** In two turns, as each takes long for a large request. */
async function fingerprintOf(request: CreateRun): Promise<string> {
  const text = await inTurn(() => stringify(request) ?? '');
  return inTurn(() => hashOf(text));
}

/** `request` has no credentials, which a caller may have renewed between two tries. */
async function recordFor(request: CreateRun, mask: Mask, policy: RunPolicy): Promise<RunRecord> {
  const { setup, verify, id = `run_${randomBytes(8).toString('hex')}` } = request;
  const previews = policy.previews;
  const shown = (text: string): string => (previews ? preview(mask(text)) : NO_PREVIEW);
  return {
    config: {
      prompt: shown(request.prompt),
      run: { id, incarnation: randomBytes(8).toString('hex') },
      placementQueue: policy.placementQueue,
      limits: request.limits ?? {},
      approvals: request.approvals ?? 'none',
      setup: setup ? { preview: shown(setup), onlyInstalls: traitsOf(setup).onlyInstalls || undefined } : undefined,
      verify: verify && { preview: shown(verify.command), maxAttempts: verify.maxAttempts ?? DEFAULT_VERIFY_ATTEMPTS },
      hasWebhook: request.webhook !== undefined,
      mayPush: request.workspace?.git?.push && true,
      asksCaller: !!request.tools?.length || request.questions || undefined,
      mcp: request.mcpServers && { hasPrograms: Object.values(request.mcpServers).some(({ command }) => command) },
      needsOutput: request.outputSchema && true,
      hasPrice: hasPrice(request.model ?? policy.defaultModel, policy.prices),
      savesAtEnd: (!!request.workspace?.path && policy.tuning.takesCheckpoints) || undefined,
      tuning: policy.tuning,
    },
    fingerprint: await fingerprintOf({ ...request, id }),
    createdAt: Date.now(),
    summary: preview(mask(request.prompt)),
    previews,
    model: request.model ?? policy.defaultModel,
    metadata: request.metadata ?? {},
    workflowId: `${policy.taskQueue}-${id}`,
    isCloned: request.workspace?.git && true,
  };
}

async function checkRequest(
  request: CreateRun,
  model: string,
  mask: Mask,
  { policy, workspaces }: RunDependencies,
): Promise<void> {
  const { limits, webhook, autoApprove = [] } = request;
  checkCostLimit(limits, model, policy);
  const unreadable = autoApprove.findIndex((entry) => !isValidEntry(entry));
  if (unreadable >= 0) {
    throw new RequestError(
      'invalid_request',
      `autoApprove.${unreadable}: must be one command with no assignment, expansion or redirection. Only its last word may be *, as in "npm run *".`,
    );
  }
  if (webhook && !policy.allowsPrivateWebhooks && namesPrivateAddress(new URL(webhook.url))) {
    throw new RequestError(
      'invalid_request',
      'webhook.url: private and loopback addresses need MEANWHILE_WEBHOOK_ALLOW_PRIVATE=true',
    );
  }
  checkFreeOfSecrets(request, mask);
  await checkGivenTools(request, policy);
  await workspaces.check(request);
}

async function takeUpload(id: string, data: RunStore, capacity: Capacity): Promise<void> {
  try {
    if (!(await new UploadStore(data.store).copy(id, data)))
      throw new RequestError('invalid_request', `workspace.upload: there is no upload ${id}; one lasts 24 hours`);
  } catch (error) {
    await Promise.all([data.store.removeFolder(data.root), capacity.release(data.run)]);
    throw error;
  }
  // A long copy can outlast the place that was held for the run.
  await capacity.count(data.run);
}

export async function createRun(
  given: CreateRun,
  { catalog, outbox, capacity, renewals }: { catalog: Catalog; outbox: Outbox; capacity: Capacity; renewals: Renewals },
  deps: RunDependencies,
): Promise<{ record: RunRecord; isNew: boolean }> {
  const { plain: request, credentials } = splitCredentials(given);
  const mask = maskFor(Object.values(credentials?.secrets ?? {}));
  const record = await recordFor(request, mask, deps.policy);
  const { run } = record.config;
  const repeated = async (existing: RunRecord | undefined): Promise<{ record: RunRecord; isNew: boolean }> => {
    if (existing?.fingerprint !== record.fingerprint)
      throw new RequestError('conflict', `id: the run ${run.id} exists, and was made with another body`);
    if (credentials) await renewals.repeatCreate(existing, credentials);
    return { record: existing, isNew: false };
  };
  const existing = request.id && (await catalog.find(run.id));
  if (existing) return repeated(existing);
  if (credentials) checkVault(deps.vault);
  await checkRequest(request, record.model, mask, deps);
  const images = await checkImages(request.images);
  await capacity.admit(run);
  if (request.workspace?.upload) await takeUpload(request.workspace.upload, catalog.dataOf(run), capacity);

  return outbox.accept(run.id, async () => {
    // All of the run is stored before the record that makes it exist.
    const data = catalog.dataOf(run);
    const { prompt, workspace = {}, system, effort, author, env, setup, verify, webhook, network = true } = request;
    const { model, previews } = record;
    const sealed = credentials && deps.vault.seal(data, credentials);
    const message = { id: '', text: mask(prompt), images: await putImages(data, images) };
    await Promise.all([
      data.write('spec', {
        model,
        system: system && mask(system),
        effort,
        env: author ? { ...env, ...identityEnv(author) } : env,
        setup,
        verify,
        autoApprove: request.autoApprove,
        tools: request.tools,
        questions: request.questions,
        outputSchema: request.outputSchema,
        mcpServers: request.mcpServers,
        network,
        webhookUrl: webhook?.url,
        pushBranch: workspace.git?.push?.branch,
        previews,
        sealed,
      }),
      data.write('workspace', workspace),
      data.write('messages/1', message),
      deps.policy.tuning.takesCheckpoints &&
        !workspace.path &&
        data.write('checkpoints/0', { turn: 0, at: record.createdAt }),
    ]);
    if (await catalog.add(record)) {
      deps.log.info({ runId: run.id }, 'run created');
      deps.metrics.createCounter('meanwhile_runs_created_total', undefined, 'Runs that were accepted').add(1);
      return { record, isNew: true };
    }
    await Promise.all([deps.store.removeFolder(data.root), capacity.release(run)]);
    return repeated(await catalog.find(run.id));
  });
}
