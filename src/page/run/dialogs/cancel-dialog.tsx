import type { VNode } from 'preact';
import { Dialog } from '../../parts/dialog.js';
import { Form } from '../../parts/form.js';
import { useSession } from '../../session/session.js';

export function CancelDialog({ runId, onClose }: { runId: string; onClose(): void }): VNode {
  const { client } = useSession();
  return (
    <Dialog title="Cancel this run?" onClose={onClose}>
      <p class="muted">Its commands and sub-agents stop. Its files stay, and a message continues it.</p>
      <Form onSubmit={() => client.cancel(runId).then(onClose)}>
        <div class="row end">
          <button type="button" onClick={onClose}>
            Keep it going
          </button>
          <button type="submit" class="danger">
            Cancel the run
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
