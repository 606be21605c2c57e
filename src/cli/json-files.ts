// The JSON files that `run` is given.
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { describeIssues } from '../contract/issues.js';
import type { CreateRun } from '../contract/requests.js';
import { messageOf, UsageError } from '../support/errors.js';
import { printable } from './format.js';

const Fields = z.record(z.string(), z.unknown());
const McpConfig = z.object({ mcpServers: z.record(z.string(), Fields) });
const SERVER_FIELDS = ['type', 'command', 'args', 'env', 'url', 'headers'];

async function readJson<T>(flag: string, file: string, shape: z.ZodType<T>): Promise<T> {
  try {
    const text = new TextDecoder().decode(await readFile(file));
    return shape.parse(JSON.parse(text));
  } catch (error) {
    throw new UsageError(`${flag} ${file}: ${error instanceof z.ZodError ? describeIssues(error) : messageOf(error)}`);
  }
}

/** `${NAME}` and `${NAME:-default}`, as other readers of the file take them. */
function withVariables(text: string, where: string): string {
  return text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
    const value = fallback === undefined ? process.env[name] : process.env[name] || fallback;
    if (value === undefined) throw new UsageError(`${where}: the variable ${name} is not set`);
    return value;
  });
}

export function readOutputSchema(file: string): Promise<CreateRun['outputSchema']> {
  return readJson('--output-schema', file, Fields);
}

/** The server checks the values. Fields that other programs have added to the file are left out. */
export async function readMcpConfig(file: string): Promise<CreateRun['mcpServers']> {
  const { mcpServers } = await readJson('--mcp-config', file, McpConfig);
  const servers: Record<string, object> = {};
  for (const [name, { disabled, ...fields }] of Object.entries(mcpServers)) {
    if (disabled === true) continue;
    const unknown = Object.keys(fields).filter((field) => !SERVER_FIELDS.includes(field));
    if (unknown.length > 0)
      console.error(printable(`warning: ${file}: ${name} has ${unknown.join(', ')}, which is ignored`));
    const used = Object.fromEntries(SERVER_FIELDS.map((field) => [field, fields[field]]));
    servers[name] = JSON.parse(JSON.stringify(used), (_, value) =>
      typeof value === 'string' ? withVariables(value, `--mcp-config ${file}: ${name}`) : value,
    );
  }
  return servers;
}
