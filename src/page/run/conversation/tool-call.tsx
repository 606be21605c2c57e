import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { CallInput, subjectOf } from '../../parts/call-input.js';
import type { EventOf } from './entries.js';

export function ToolCall({ call, result }: { call: EventOf<'tool.call'>; result?: EventOf<'tool.result'> }): VNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <details class="call" onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary>
        <b>{call.tool}</b>
        <span class="clipped mono">{subjectOf(call.input)}</span>
        {result?.isError && <small class="toned bad">error</small>}
        {!result && <span class="dot busy" role="img" aria-label="under way" />}
      </summary>
      {isOpen && (
        <div class="stack tight">
          <CallInput input={call.input} />
          {result && <pre class="output">{result.output || 'No output.'}</pre>}
        </div>
      )}
    </details>
  );
}
