import type { InputOf, OutputOf } from '../../domain/activities.js';
import { failure, type StoredPart, success } from '../../domain/results.js';
import { changeOnce } from '../../runner/files/change.js';
import type { RunFolder, RunnerHome } from '../../runner/run-folder.js';
import type { RunStore } from '../../store/run-store.js';
import type { Vault } from '../../store/vault.js';
import { KeyedMutex } from '../../support/keyed-mutex.js';
import { type Mask, maskFor } from '../../support/mask.js';
import { clip } from '../../support/text.js';
import { shownPath } from '../../tools/about-file.js';
import { findTool } from '../../tools/index.js';
import { readToolInput } from '../../tools/stored-calls.js';
import { type Part, type ToolContext, ToolError } from '../../tools/tool.js';
import type { Handlers } from '../harness.js';

const MAX_REMARK_CHARACTERS = 1000;

async function storePart(data: RunStore, part: Part, mask: Mask): Promise<StoredPart> {
  const text = mask(part.text);
  return part.type === 'remark' ? clip(text, MAX_REMARK_CHARACTERS) : { ref: await data.putBlob(text) };
}

async function executeTool(
  data: RunStore,
  folder: RunFolder,
  vault: Vault,
  { tool: name, call, key }: InputOf<'useFile'>,
): Promise<OutputOf<'useFile'>> {
  const tool = findTool(name);
  if (!tool?.execute) return { result: failure(`This runner is of an earlier release, and cannot run ${name}.`) };
  const mask = maskFor(vault.open(data, await data.read('spec')).secrets);
  let changed: string | undefined;
  const context: ToolContext = {
    place: folder.place,
    async changeFile(plan) {
      if (changed) throw new ToolError(`${name} may change only one file in a call.`);
      const { inside, message } = await changeOnce(folder, key, plan);
      changed = shownPath(mask(inside));
      return message;
    },
  };
  try {
    const parts = await tool.execute(await readToolInput(data, call, tool), context);
    return { result: success(...(await Promise.all(parts.map((part) => storePart(data, part, mask))))), changed };
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    return { result: failure(await storePart(data, { type: 'remark', text: error.message }, mask)) };
  }
}

export function toolActivities(home: RunnerHome, vault: Vault): Handlers<'useFile'> {
  // An attempt that Temporal gave up on may still be running when its retry arrives.
  const attempts = new KeyedMutex();
  return {
    useFile: (data, input) => attempts.run(data.root, () => executeTool(data, home.of(data.run), vault, input)),
  };
}
