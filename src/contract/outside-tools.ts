// The tools that a request brings: the caller's own, and MCP servers.
import { z } from 'zod';
import { Environment, fitsIn, shellCommand, withoutNul } from './fields.js';

const MAX_MCP_SERVERS = 20;
/** Longer than a command may run: a person may be away for a week. */
const MAX_ANSWER_SECONDS = 365 * 24 * 3600;

export const JsonSchema = z.record(z.string(), z.unknown()).describe('A JSON Schema, read as draft 2020-12.');

export const CallerTool = z
  .strictObject({
    name: z.string().regex(/^[\w-]{1,64}$/, 'must be 1 to 64 of A-Z, a-z, 0-9, "_" and "-"'),
    description: z.string(),
    inputSchema: JsonSchema,
    background: z.boolean().optional().describe('The model gets a task id at once, and works on.'),
    timeoutSeconds: z.number().positive().max(MAX_ANSWER_SECONDS).optional().describe('Default: one day.'),
  })
  .meta({ id: 'CallerTool' });

const Headers = z.record(
  z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'must be the name of a header'),
  z.string().regex(/^[\t\x20-\x7e]*$/, 'must be printable ASCII'),
);

const McpServer = z
  .strictObject({
    type: z
      .enum(['stdio', 'http', 'streamable-http'], 'must be stdio or http; the older sse is not supported')
      .optional(),
    command: shellCommand.optional().describe('A program that speaks MCP on stdio. It runs where commands do.'),
    args: z.array(withoutNul).optional(),
    env: Environment.optional().describe('Stored encrypted.'),
    url: z
      .url({ protocol: /^https?$/, error: 'must be an http or https URL', abort: true })
      .refine((url) => !new URL(url).username && !new URL(url).password, 'must have no user or password; use headers')
      .optional()
      .describe('A server that speaks Streamable HTTP.'),
    headers: Headers.optional().describe('Stored encrypted. No command can read them.'),
  })
  .refine(
    ({ type, command, args, env, url, headers }) =>
      url ? !(command || args || env || type === 'stdio') : command && !headers && (type ?? 'stdio') === 'stdio',
    'must have either command, with args and env, or url, with headers',
  )
  .meta({ id: 'McpServer' });

/** With "__" in a name, one server's tools could pass for another's in `autoApprove`. */
export const McpServers = z
  .record(
    z
      .string()
      .regex(
        /^(?!.*__)[A-Za-z0-9](?:[\w-]{0,30}[A-Za-z0-9])?$/,
        'must be 1 to 32 of A-Z, a-z and 0-9, with single "_" or "-" between',
      ),
    McpServer,
  )
  .refine((servers) => Object.keys(servers).length <= MAX_MCP_SERVERS, `must hold at most ${MAX_MCP_SERVERS} servers`)
  .refine(...fitsIn(100_000));

export type CallerTool = z.infer<typeof CallerTool>;
