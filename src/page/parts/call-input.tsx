import { Fragment, type VNode } from 'preact';
import { exactly, preview } from '../../support/text.js';

const SUBJECTS = ['command', 'pattern', 'path', 'question', 'prompt', 'task_id', 'task_ids'];

function fieldsOf(input: unknown): [name: string, text: string][] {
  const fields = typeof input === 'object' && input !== null ? Object.entries(input) : [['input', input] as const];
  return fields.map(([name, value]) => [name, typeof value === 'string' ? value : JSON.stringify(value, null, 2)]);
}

/** What a call is about, in a line. */
export function subjectOf(input: unknown): string {
  const fields = new Map(fieldsOf(input));
  const subject = SUBJECTS.map((name) => fields.get(name)).find(Boolean);
  return preview(subject ?? [...fields.values()].join(' '), 200);
}

/** All of a call's input, with whatever would not show written out. */
export function CallInput({ input }: { input: unknown }): VNode {
  return (
    <dl class="call-input">
      {fieldsOf(input).map(([name, text]) => (
        <Fragment key={name}>
          <dt>{exactly(name)}</dt>
          <dd>
            <pre>{exactly(text)}</pre>
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}
