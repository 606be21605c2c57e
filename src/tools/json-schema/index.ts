// JSON Schemas that others wrote, read as draft 2020-12, which is what the Messages API takes.
import { Tinypool } from 'tinypool';
import { clip } from '../../support/text.js';

export type JsonSchema = Record<string, unknown>;

const PROPERTY_NAME = /^[\w.-]{1,64}$/;
const IDLE_MS = 60_000;

let thread: Tinypool | undefined;

function ask(name: 'checkSchema' | 'checkValue', input: unknown): Promise<string | undefined> {
  thread ??= new Tinypool({
    // The path holds from `src/` and from `dist/` alike.
    filename: new URL('../../../dist/tools/json-schema/checks.js', import.meta.url).href,
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: IDLE_MS,
    resourceLimits: { maxOldGenerationSizeMb: 1024 },
  });
  return thread.run(input, { name }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ERR_WORKER_OUT_OF_MEMORY') return 'it takes too much memory to check';
    throw error;
  });
}

export function faultOfSchema(schema: JsonSchema): Promise<string | undefined> {
  return ask('checkSchema', JSON.stringify(schema));
}

export function faultOfValue(schema: JsonSchema, value: unknown): Promise<string | undefined> {
  return ask('checkValue', [JSON.stringify(schema), JSON.stringify(value)]);
}

/** Why the Messages API would refuse it as a tool's `input_schema`, and with it each request of the run. */
export async function faultAsToolSchema(schema: JsonSchema): Promise<string | undefined> {
  if (schema.type !== 'object') return 'its "type" must be "object"';
  const combinator = ['anyOf', 'oneOf', 'allOf'].find((keyword) => keyword in schema);
  if (combinator) return `the model service takes no "${combinator}" at the top; put it under a property`;
  const misnamed = Object.keys(schema.properties ?? {}).find((name) => !PROPERTY_NAME.test(name));
  if (misnamed === undefined) return faultOfSchema(schema);
  return `the property ${JSON.stringify(clip(misnamed, 80))} must be named with 1 to 64 of A-Z, a-z, 0-9, "_", "." and "-"`;
}
