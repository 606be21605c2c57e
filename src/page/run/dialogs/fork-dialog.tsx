import type { VNode } from 'preact';
import type { Checkpoint } from '../../../client/index.js';
import { useLoad } from '../../hooks/use-load.js';
import { Choice } from '../../parts/choice.js';
import { Dialog } from '../../parts/dialog.js';
import { Failure } from '../../parts/failure.js';
import { Form, type Values } from '../../parts/form.js';
import { Loading } from '../../parts/loading.js';
import { ProseField } from '../../parts/prose-field.js';
import { goTo } from '../../route.js';
import { useSession } from '../../session/session.js';

function optionOf({ turn, runningTasks }: Checkpoint): [string, string] {
  const running = runningTasks.length > 0 ? `, while ${runningTasks.join(', ')} ran` : '';
  return [String(turn), turn === 0 ? 'The start' : `After turn ${turn}${running}`];
}

export function ForkDialog({ runId, turn, onClose }: { runId: string; turn: number; onClose(): void }): VNode {
  const { client } = useSession();
  const { value: checkpoints, error } = useLoad(() => client.checkpoints(runId), []);
  const nearest = (checkpoints?.findLast((each) => each.turn <= turn) ?? checkpoints?.[0])?.turn;

  async function fork({ prompt = '', from }: Values, id: string): Promise<void> {
    goTo({ run: (await client.fork(runId, { id: `run_${id}`, prompt, turn: from ? Number(from) : undefined })).id });
  }

  return (
    <Dialog title="Fork this run" onClose={onClose}>
      <p class="muted">A new run starts with the conversation and the files as they were then.</p>
      <Form onSubmit={fork}>
        <ProseField label="Prompt" name="prompt" rows={3} placeholder="What should it do from there?" />
        {!checkpoints && (error ? <Failure error={error} /> : <Loading what="checkpoints" />)}
        {checkpoints && nearest !== undefined && (
          <Choice label="From" name="from" options={checkpoints.map(optionOf)} initial={String(nearest)} />
        )}
        {checkpoints && nearest !== turn && (
          <p class="notice warn">
            Turn {turn} has no checkpoint.{' '}
            {nearest === undefined ? 'Try again once the run has ended.' : 'The nearest is chosen.'}
          </p>
        )}
        <div class="row end">
          <button type="submit" class="primary" disabled={!checkpoints}>
            Fork
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
