import { z } from 'zod';
import { faultOfValue, type JsonSchema } from './json-schema/index.js';
import { defineTool, type Tool } from './tool.js';

/** The schema as it must read under `properties.result`, where "#" is no longer itself. */
function nested({ $schema: _, $id, ...schema }: JsonSchema): JsonSchema {
  const moved = (reference: string): string => {
    const local = typeof $id === 'string' && reference.startsWith($id) ? reference.slice($id.length) || '#' : reference;
    return local.replace(/^#(?=\/|$)/, '#/properties/result');
  };
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === '$ref' && typeof value === 'string' ? moved(value) : value,
  );
}

export function submitResultTool(outputSchema: JsonSchema): Tool {
  return defineTool({
    name: 'submit_result',
    description:
      "Give the run's result to the program that started it. You must call this before you finish, and again after each later message of the user. The last call counts. Then end your turn.",
    input: z.strictObject({ result: z.unknown().refine((value) => value !== undefined, 'is required') }),
    shownSchema: { type: 'object', properties: { result: nested(outputSchema) }, required: ['result'] },
    async findFault({ result }) {
      const fault = await faultOfValue(outputSchema, result);
      return fault && `result: ${fault}`;
    },
    effect: 'none',
    plan: () => ({ shape: 'submit' }),
  });
}
