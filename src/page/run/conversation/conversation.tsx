import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Run } from '../../../client/index.js';
import { Markdown } from '../../parts/markdown.js';
import { hasEarlier, type RunLog } from '../run-log.js';
import { Activity } from './activity.js';
import { Earlier } from './earlier.js';
import { entriesOf } from './entries.js';
import { EntryView } from './entry-view.js';

interface Props {
  run: Run;
  log: RunLog;
  loadEarlier(): Promise<void>;
  onFork(turn: number): void;
}

export function Conversation({ run, log, loadEarlier, onFork }: Props): VNode {
  // Kept while only the draft grows.
  const entries = useMemo(
    () =>
      entriesOf(log.events).map((entry) => (
        <EntryView key={entry.event.id} runId={run.id} {...entry} onFork={onFork} />
      )),
    [log.events],
  );
  return (
    <div class="from-end">
      <div class="conversation">
        {hasEarlier(log) && <Earlier load={loadEarlier} />}
        <div role="log">{entries}</div>
        {log.draft && (
          <div class="entry reply draft">
            <Markdown text={log.draft} />
          </div>
        )}
        <Activity run={run} log={log} />
      </div>
    </div>
  );
}
