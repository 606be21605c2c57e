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
import { type Patch, readPatch } from './patch.js';

/** The runner makes each diff anew, so a busy run's is not asked for at every step. */
const PAUSE_MS = 2000;
const MAY_CHANGE_FILES = ['tool.result', 'task.ended', 'run.ended'];
const MAX_FILES = 500;
const FILES_UNFOLDED = 20;

function download(bytes: Uint8Array, name: string): void {
  const href = URL.createObjectURL(new Blob([bytes as BlobPart], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function Changes({ run, log }: { run: Run; log: RunLog }): VNode {
  const { client } = useSession();
  const lastChange = log.events.findLast(({ type }) => MAY_CHANGE_FILES.includes(type));
  const load = async (): Promise<Patch & { asOf: unknown }> => ({
    ...readPatch(await client.diff(run.id)),
    asOf: lastChange,
  });
  const { value, error, reload } = useLoad(load, []);
  const isStale = value && value.asOf !== lastChange;
  useEffect(() => {
    const timer = isStale ? setTimeout(reload, PAUSE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isStale, value]);

  if (!value) return error ? <Failure error={error} /> : <Loading what="the changes" />;
  const { bytes, files } = value;
  if (bytes.length === 0)
    return <Empty title="No changes">Files that the agent adds, edits or deletes show here.</Empty>;
  return (
    <div class="stack">
      <div class="row spread">
        <span class="muted">
          {files ? `${counted(files.length, 'file')} changed` : 'This patch cannot be shown here.'}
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
