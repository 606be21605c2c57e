import type { VNode } from 'preact';
import type { RunStatus } from '../../client/index.js';
import { Form } from '../parts/form.js';
import { STATUSES } from '../parts/status.js';
import { goTo, linkTo, type Route } from '../route.js';

const SHOWN: RunStatus[] = ['needs_approval', 'running', 'waiting', 'completed', 'failed', 'cancelled'];

export type Filter = Pick<Route, 'status' | 'metadata'>;

export function Filters({ status, metadata }: Filter): VNode {
  return (
    <div class="row wraps filters">
      <nav class="pills" aria-label="Status">
        {[undefined, ...SHOWN].map((each) => (
          <a key={each} href={linkTo({ status: each, metadata })} aria-current={each === status}>
            {each ? STATUSES[each].words : 'All'}
          </a>
        ))}
      </nav>
      <Form key={metadata} onSubmit={async (values) => goTo({ status, metadata: values.metadata })}>
        <input
          type="search"
          name="metadata"
          aria-label="Filter by metadata"
          placeholder="Metadata: team=web"
          pattern="[^=]+=.*"
          title="KEY=VALUE"
          defaultValue={metadata}
        />
      </Form>
    </div>
  );
}
