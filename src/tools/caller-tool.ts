import { z } from 'zod';
import { DEFAULT_ANSWER_SECONDS } from '../contract/constants.js';
import type { CallerTool } from '../contract/outside-tools.js';
import { preview } from '../support/text.js';
import { faultOfValue } from './json-schema/index.js';
import { defineTool, type Tool } from './tool.js';

export function callerTool({ name, description, inputSchema, background, timeoutSeconds }: CallerTool): Tool {
  return defineTool<unknown>({
    name,
    description,
    input: z.unknown(),
    shownSchema: inputSchema,
    findFault: (input) => faultOfValue(inputSchema, input),
    // The caller runs it, and so is the one to refuse it.
    effect: 'none',
    plan: (input) => ({
      shape: 'start',
      kind: 'tool',
      mode: background ? 'background' : 'auto',
      preview: preview(`${name} ${JSON.stringify(input)}`),
      timeoutSeconds: timeoutSeconds ?? DEFAULT_ANSWER_SECONDS,
      showsAllOutput: true,
      holdsNothingBack: true,
    }),
  });
}
