import type { VNode } from 'preact';
import { formatTime } from '../../format.js';
import { Markdown } from '../../parts/markdown.js';
import { useSession } from '../../session/session.js';
import type { Entry } from './entries.js';
import { Images } from './images.js';
import { noteOf } from './notes.js';
import { ToolCall } from './tool-call.js';

interface Props extends Entry {
  runId: string;
  onFork(turn: number): void;
}

export function EntryView({ runId, event, result, turn, onFork }: Props): VNode | null {
  const mark = turn !== undefined && <TurnMark turn={turn} onFork={onFork} />;
  if (event.type === 'user.message')
    return (
      <div class="entry message">
        <small class="muted">
          <b>{event.by ?? (event.messageId === 'prompt' ? 'Prompt' : 'Message')}</b> {formatTime(event.at)}
        </small>
        <p class="plain">{event.text}</p>
        <Images runId={runId} images={event.images} />
      </div>
    );
  if (event.type === 'model.reply')
    return (
      <div class="entry reply">
        {mark}
        <Markdown text={event.text} />
      </div>
    );
  if (event.type === 'tool.call')
    return (
      <div class="entry">
        {mark}
        <ToolCall call={event} result={result} />
        <Images runId={runId} images={result?.images} />
      </div>
    );
  const note = noteOf(event, runId);
  return note ? <p class={`entry note ${note.tone}`}>{note.words}</p> : null;
}

function TurnMark({ turn, onFork }: { turn: number; onFork(turn: number): void }): VNode {
  if (!useSession().access.isAdmin) return <span class="turn">{turn}</span>;
  // Out of the tab order, which it would flood. The header's Fork offers every turn.
  const label = `Fork from turn ${turn}`;
  return (
    <button type="button" class="turn" title={label} aria-label={label} tabIndex={-1} onClick={() => onFork(turn)}>
      {turn}
    </button>
  );
}
