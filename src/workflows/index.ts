export { agentRun } from './agent-run.js';
export { deliverWebhook } from './webhook.js';
