import { z } from 'zod';
import type { Change } from '../runner/files/change.js';
import { FileError, withRegularFile } from '../runner/files/confined-path.js';
import type { Location } from '../runner/files/locate.js';
import { MAX_EDIT_BYTES, type Replacement, replaceText } from '../runner/files/replace-text.js';
import { preview } from '../support/text.js';
import { aboutFile, shownPath } from './about-file.js';
import { filePath, PATH_ALIASES } from './fields.js';
import { defineTool } from './tool.js';

async function planEdit({ root, inside }: Location, path: string, replacement: Replacement): Promise<Change> {
  const original = await withRegularFile(root, inside, async (file) => {
    if ((await file.stat()).size > MAX_EDIT_BYTES)
      throw new FileError(`It is larger than ${MAX_EDIT_BYTES} bytes. Use bash.`);
    return file.readFile();
  });
  const { bytes, count } = replaceText(original, replacement);
  return {
    root,
    inside,
    bytes,
    message: `Made ${count} ${count === 1 ? 'replacement' : 'replacements'} in ${shownPath(path)}.`,
  };
}

export const editFileTool = defineTool({
  name: 'edit_file',
  description: "Replace text in a file. Both texts are literal. The file's line endings and mode are kept.",
  input: z.strictObject({
    path: filePath,
    old_text: z.string().min(1).describe('The exact text to replace, with enough context to occur only once.'),
    new_text: z.string(),
    replace_all: z.boolean().optional().describe('Replace every occurrence.'),
  }),
  aliases: {
    ...PATH_ALIASES,
    old_string: 'old_text',
    new_string: 'new_text',
    old_str: 'old_text',
    new_str: 'new_text',
  },
  effect: 'write',
  plan: ({ path }) => ({ shape: 'call', preview: preview(path) }),
  execute: ({ path, ...replacement }, context) =>
    aboutFile(path, context, async (at) => [
      { type: 'remark', text: await context.changeFile(() => planEdit(at, path, replacement)) },
    ]),
});
