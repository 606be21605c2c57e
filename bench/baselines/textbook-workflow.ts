import { proxyActivities } from '@temporalio/workflow';
import { loop } from './loop.js';

export function textbook(model) {
  return loop(proxyActivities({ startToCloseTimeout: '5 minutes' }), model);
}
