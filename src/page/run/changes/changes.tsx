import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Run } from '../../../client/index.js';
import { counted } from '../../format.js';
import { useLoad } from '../../hooks/use-load.js';
import { Empty } from '../../parts/empty.js';
import { Failure } from '../../parts/failure.js';
import { Loading } from '../../parts/loading.js';
import { useSession } from '../../session/session.js';
import type { RunLog } from '../run-log.js';
import { FileDiff } from './file-diff.js';
import { readPatch } from './patch.js';

/** The runner makes each diff anew, so a busy run's is not asked for at every step. */
const SETTLE_MS = 1500;
const MAX_FILES = 500;
const FILES_UNFOLDED = 20;

function download(bytes: Uint8Array, name: string): void {
  const href = URL.createObjectURL(new Blob([bytes as BlobPart], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function Changes({ run, log }: { run: Run; log: RunLog }): VNode {
  const { client } = useSession();
  const { value, error, reload } = useLoad(async () => readPatch(await client.diff(run.id)), []);
  const lastChange = log.events.findLast(({ type }) => ['tool.result', 'task.ended', 'run.ended'].includes(type));
  useEffect(() => {
    const timer = value && setTimeout(reload, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [lastChange]);

  if (!value) return error ? <Failure error={error} /> : <Loading what="the changes" />;
  const { bytes, files } = value;
  if (bytes.length === 0)
    return <Empty title="No changes">Files that the agent adds, edits or deletes show here.</Empty>;
  return (
    <div class="stack">
      <div class="row spread">
        <span class="muted">
          {files ? `${counted(files.length, 'file')} changed` : 'The patch is too large to show.'}
        </span>
        <button type="button" title="For git apply" onClick={() => download(bytes, `${run.id}.patch`)}>
          Download patch
        </button>
      </div>
      {files?.slice(0, MAX_FILES).map((file, index) => (
        <FileDiff key={file.name} file={file} mayUnfold={index < FILES_UNFOLDED} />
      ))}
      {files && files.length > MAX_FILES && <p class="muted">The rest are in the download.</p>}
    </div>
  );
}
