import { z } from 'zod';
import { preview } from '../support/text.js';
import { aboutFile, shownPath } from './about-file.js';
import { filePath, PATH_ALIASES } from './fields.js';
import { defineTool } from './tool.js';

export const writeFileTool = defineTool({
  name: 'write_file',
  description:
    'Create a file, with its folders, or replace it whole. For a change to an existing file prefer edit_file.',
  input: z.strictObject({ path: filePath, content: z.string() }),
  aliases: { ...PATH_ALIASES, contents: 'content', file_text: 'content' },
  effect: 'write',
  plan: ({ path }) => ({ shape: 'call', preview: preview(path) }),
  execute: ({ path, content }, context) =>
    aboutFile(path, context, async ({ root, inside }) => {
      const bytes = Buffer.from(content);
      const message = `Wrote ${bytes.length} bytes to ${shownPath(path)}.`;
      const text = await context.changeFile(async () => ({ root, inside, bytes, message }));
      return [{ type: 'remark', text }];
    }),
});
