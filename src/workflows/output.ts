// A run with an `outputSchema` completes only with a value that fits it.
import type { CallRef } from '../domain/ids.js';
import { success, type ToolResult } from '../domain/results.js';
import type { RunContext } from './run-context.js';

export function submitOutput({ snapshot, period }: RunContext, call: CallRef): ToolResult {
  snapshot.output = call;
  period.turns.noteOutput();
  return success('The result is recorded. End your turn when nothing else is left to do.');
}

export function lacksOutput({ config, snapshot }: RunContext): boolean {
  return !!config.needsOutput && !snapshot.output;
}

export function askForOutput(run: RunContext): void {
  if (run.period.turns.askForOutput())
    run.state.inbox.notes.push(
      'The run cannot complete without a result for the latest message of the user. Call submit_result now, also if the result is the same as before or the job has failed.',
    );
  else run.stop('failed', { code: 'output_missing', message: 'The model ended twice without a valid submit_result.' });
}
