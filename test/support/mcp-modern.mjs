// A server that speaks only the stateless revision, on the official library. Run as a program, it serves stdio.
import { fileURLToPath } from 'node:url';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export function modernServer() {
  const server = new McpServer({ name: 'modern', version: '1' });
  server.registerTool('greet', { inputSchema: z.object({ name: z.string() }) }, ({ name }, { http }) => ({
    content: [{ type: 'text', text: `Hello, ${name}. ${http?.req?.headers.get('authorization') ?? ''}`.trim() }],
  }));
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(modernServer, { legacy: 'reject' });
