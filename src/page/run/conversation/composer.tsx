import type { VNode } from 'preact';
import { hasEnded, type Run } from '../../../client/index.js';
import { Form, type Values } from '../../parts/form.js';
import { ProseField } from '../../parts/prose-field.js';
import { useSession } from '../../session/session.js';

export function Composer({ run, onSent }: { run: Run; onSent(): void }): VNode | null {
  const { client, may } = useSession();
  if (!may('steer')) return null;

  async function send({ text = '', interrupt }: Values, id: string): Promise<void> {
    await client.sendMessage(run.id, { id: `msg_${id}`, text, interrupt: interrupt !== undefined });
    onSent();
  }

  return (
    <div class="composer">
      <Form onSubmit={send}>
        <div class="row">
          <ProseField
            label="Message"
            name="text"
            rows={1}
            placeholder={hasEnded(run) ? 'Continue the run' : 'Steer the run'}
          />
          <button type="submit" class="primary" title="The model reads it on its next turn (Ctrl+Enter)">
            Send
          </button>
          {!hasEnded(run) && (
            <button
              type="submit"
              name="interrupt"
              value="yes"
              title="Send, and abandon the model call or the wait under way"
            >
              Interrupt
            </button>
          )}
        </div>
      </Form>
    </div>
  );
}
