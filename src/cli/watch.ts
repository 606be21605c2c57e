import { createInterface } from 'node:readline/promises';
import type { MeanwhileClient } from '../client/client.js';
import { MeanwhileError } from '../client/error.js';
import type { Approval, Run } from '../contract/responses.js';
import { EXIT } from './exit-codes.js';
import { exactly } from './format.js';
import { RunView } from './run-view.js';

export interface WatchOptions {
  json?: boolean;
  /** What Ctrl-C does. A second one always leaves. */
  onInterrupt: 'cancel' | 'detach';
}

function describeApproval({ id, tool, input }: Approval): string {
  const fields = Object.entries(input as object).map(
    ([name, value]) => `  ${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  return exactly([`${id}: the model wants to call ${tool}`, ...fields].join('\n'));
}

/** Asks until `settled` aborts, as it does when someone else decides first. */
async function askAtTerminal(
  client: MeanwhileClient,
  runId: string,
  approval: Approval,
  settled: AbortSignal,
): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on('SIGINT', () => process.emit('SIGINT'));
  try {
    let answer = '';
    while (!answer)
      answer = (await terminal.question('Allow it? y, n, or a reason to deny: ', { signal: settled })).trim();
    const approve = /^y(es)?$/i.test(answer);
    await client.decide(runId, approval.id, { approve, reason: approve || /^no?$/i.test(answer) ? undefined : answer });
  } catch (error) {
    if (!settled.aborted)
      console.error(
        `meanwhile: ${approval.id} was not decided: ${error instanceof MeanwhileError ? error.message : error}`,
      );
  } finally {
    terminal.close();
  }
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
  try {
    for await (const event of client.events(id)) {
      if (event.type === 'approval.resolved' || event.type === 'run.ended') {
        question?.abort();
        view?.screen.resume();
      }
      if (view) view.show(event);
      else console.log(JSON.stringify(event));
      if (event.type !== 'approval.requested') continue;

      const { approval } = event;
      if (!(await client.getRun(id)).pendingApprovals.some((pending) => pending.id === approval.id)) continue;
      view?.screen.pause();
      console.error(describeApproval(approval));
      question = new AbortController();
      if (process.stdin.isTTY) void askAtTerminal(client, id, approval, question.signal);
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
  return run.status === 'completed' || run.status === 'cancelled' ? EXIT[run.status] : EXIT.failed;
}
