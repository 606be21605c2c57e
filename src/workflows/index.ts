export { agentRun } from './agent-run.js';
export { saveWorkspaceNow } from './placement.js';
export { deliverWebhook } from './webhook.js';
