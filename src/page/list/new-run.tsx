import type { VNode } from 'preact';
import type { CreateRun, WorkspaceSource } from '../../client/index.js';
import { Check } from '../parts/check.js';
import { Choice } from '../parts/choice.js';
import { Dialog } from '../parts/dialog.js';
import { Field } from '../parts/field.js';
import { Form, type Values } from '../parts/form.js';
import { ProseField } from '../parts/prose-field.js';
import { goTo } from '../route.js';
import { useSession } from '../session/session.js';

function workspaceOf({ source, ref }: Values): WorkspaceSource | undefined {
  if (!source) return undefined;
  return source.startsWith('/') && !ref ? { path: source } : { git: { url: source, ref } };
}

function requestOf(values: Values, id: string): CreateRun {
  const { prompt = '', model, verify, approvals, questions, maxCostUsd, maxAgents } = values;
  const numberOf = (text?: string): number | undefined => (text ? Number(text) : undefined);
  return {
    id: `run_${id}`,
    prompt,
    model,
    workspace: workspaceOf(values),
    verify: verify ? { command: verify } : undefined,
    approvals: approvals as CreateRun['approvals'],
    questions: questions !== undefined,
    limits: { maxCostUsd: numberOf(maxCostUsd), maxAgents: numberOf(maxAgents) },
  };
}

export function NewRun({ onClose }: { onClose(): void }): VNode {
  const { client, access } = useSession();
  return (
    <Dialog title="New run" onClose={onClose}>
      <Form onSubmit={async (values, id) => goTo({ run: (await client.createRun(requestOf(values, id))).id })}>
        <ProseField label="Prompt" name="prompt" rows={4} placeholder="What should the agent do?" />
        <div class="fields">
          <Field
            label={access.isAdmin ? "Git URL, or a server's folder to work in" : 'Git URL'}
            name="source"
            placeholder="An empty workspace"
          />
          <Field label="Branch, tag or commit" name="ref" placeholder="The default branch" />
          <Field label="Command that must pass" name="verify" placeholder="None" />
          <Choice
            label="Ask for approval"
            name="approvals"
            options={[
              ['', 'Never'],
              ['commands', 'Before commands'],
              ['all', 'Before commands and edits'],
            ]}
          />
          <Field label="Model" name="model" placeholder="The server's default" />
          <div class="fields">
            <Field label="Cost limit, $" name="maxCostUsd" type="number" min="0.01" step="any" placeholder="None" />
            <Field label="Sub-agents" name="maxAgents" type="number" min="0" max="100" placeholder="0" />
          </div>
        </div>
        <div class="row spread">
          <Check label="It may ask questions" name="questions" />
          <button type="submit" class="primary">
            Start
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
