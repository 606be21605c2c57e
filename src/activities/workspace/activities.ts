import { Context } from '@temporalio/activity';
import { FileRefusal } from '../files/confined-path.js';
import { type Handlers, refuse } from '../harness.js';
import { GitFailure } from './git.js';
import type { Workspaces } from './workspaces.js';

const PASSING_GIT_FAULT = /RPC failed|early EOF|Connection reset|timed out|returned error: (429|5\d\d)/i;
const CLONE_ATTEMPTS = 4;

export function workspaceActivities(workspaces: Workspaces, runnerQueue: string): Handlers<'prepareWorkspace'> {
  return {
    async prepareWorkspace(data) {
      const { info, cancellationSignal } = Context.current();
      try {
        const activity = `${info.workflowExecution?.runId}/${info.activityId}`;
        return { runnerQueue, note: await workspaces.prepare(data, activity, cancellationSignal) };
      } catch (error) {
        if (!(error instanceof GitFailure || error instanceof FileRefusal)) throw error;
        const mayPass =
          /No space left/.test(error.message) ||
          (PASSING_GIT_FAULT.test(error.message) && info.attempt < CLONE_ATTEMPTS);
        throw mayPass ? error : refuse('workspace_failed', `The workspace could not be prepared: ${error.message}`);
      }
    },
  };
}
