import { z } from 'zod';
import { withRegularFile } from '../runner/files/confined-path.js';
import { readPage } from '../runner/files/read.js';
import { preview } from '../support/text.js';
import { aboutFile } from './about-file.js';
import { filePath, PATH_ALIASES } from './fields.js';
import { defineTool } from './tool.js';

export const readFileTool = defineTool({
  name: 'read_file',
  description: 'Read a text file of the workspace. A long file comes in pages. It never waits for background tasks.',
  input: z.strictObject({
    path: filePath,
    offset: z.int().nonnegative().optional().describe('The first line to read, counting from 1.'),
    limit: z.int().positive().optional().describe('How many lines to read. Default 2000.'),
  }),
  aliases: PATH_ALIASES,
  effect: 'read',
  plan: ({ path }) => ({ shape: 'call', preview: preview(path) }),
  execute: ({ path, offset, limit }, context) =>
    aboutFile(path, context, async ({ root, inside }) => {
      return [{ type: 'text', text: await withRegularFile(root, inside, (file) => readPage(file, offset, limit)) }];
    }),
});
