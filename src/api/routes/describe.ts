// Shorthands for the OpenAPI description of a route.
import { z } from 'zod';
import { ErrorBody } from '../../contract/responses.js';

type Content<Type extends string, Schema> = { description: string; content: Record<Type, { schema: Schema }> };

export function json<Schema extends z.ZodType>(
  schema: Schema,
  description: string,
): Content<'application/json', Schema> {
  return { description, content: { 'application/json': { schema } } };
}

export function body<Schema extends z.ZodType>(
  schema: Schema,
): Content<'application/json', Schema> & { required: true } {
  return { ...json(schema, 'At most 16 MiB.'), required: true };
}

export const errorResponses = { default: json(ErrorBody, 'An error. Its message names the field at fault.') };
export const runParams = z.object({ id: z.string() });
export const waitSeconds = z.coerce.number().min(0).max(86_400).optional();
export const byteOffset = z.coerce.number().int().min(0);
