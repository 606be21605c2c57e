import type { MeanwhileClient } from '../client/client.js';
import type { Run } from '../contract/responses.js';
import { askAtTerminal, describeApproval } from './approval.js';
import { EXIT } from './exit-codes.js';
import { formatPush, printable } from './format.js';
import { RunView } from './run-view.js';

export interface WatchOptions {
  json?: boolean;
  /** What Ctrl-C does. A second one always leaves. */
  onInterrupt: 'cancel' | 'detach';
}

/** Shows the run until it ends, and returns the exit code for that. */
export async function watchRun(
  client: MeanwhileClient,
  { id, temporalUrl }: Run,
  { json, onInterrupt }: WatchOptions,
): Promise<number> {
  const view = json ? undefined : new RunView();
  let isCancelling = false;
  const interrupt = (): void => {
    view?.screen.pause();
    if (onInterrupt === 'detach' || isCancelling) process.exit(EXIT.cancelled);
    isCancelling = true;
    console.error('\nCancelling; press Ctrl-C again to leave at once.');
    client.cancel(id).catch(() => process.exit(EXIT.error));
  };
  process.on('SIGINT', interrupt);
  view?.screen.print(temporalUrl ? `${id}  ${temporalUrl}` : id);
  view?.screen.resume();

  let question: AbortController | undefined;
  let asking = Promise.resolve();
  try {
    for await (const event of client.events(id)) {
      if (event.type === 'approval.resolved' || event.type === 'run.ended') {
        question?.abort();
        view?.screen.resume();
      }
      if (view) view.show(event);
      else console.log(JSON.stringify(event));
      if (event.type !== 'approval.requested' || isCancelling) continue;

      const { approval } = event;
      if (!(await client.getRun(id)).pendingApprovals.some((pending) => pending.id === approval.id)) continue;
      view?.screen.pause();
      console.error(describeApproval(approval));
      question = new AbortController();
      const { signal } = question;
      // The question before may still have the terminal.
      if (process.stdin.isTTY) asking = asking.then(() => askAtTerminal(client, id, approval, signal));
      else
        console.error(
          `Waiting for a decision: run \`meanwhile attach ${id}\` in a terminal, or POST /v1/runs/${id}/approvals/${approval.id}`,
        );
    }
  } finally {
    view?.screen.pause();
    process.off('SIGINT', interrupt);
  }
  const run = await client.getRun(id);
  if (json) console.log(JSON.stringify({ type: 'run', ...run }));
  else if (run.push) console.log(printable(`pushed: ${formatPush(run.push)}`));
  return run.status === 'completed' || run.status === 'cancelled' ? EXIT[run.status] : EXIT.failed;
}
