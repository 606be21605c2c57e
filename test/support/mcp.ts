import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { serve } from '@hono/node-server';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { expect, onTestFinished } from 'vitest';
import { lines, scratchFolder } from './harness.js';
import { modernServer } from './mcp-modern.mjs';

const node = (file, ...args) => ({ command: process.execPath, args: [resolve(file), ...args] });

export const plainServer = (env) => ({ ...node('test/support/mcp-server.mjs'), env });
export const modernProgram = node('test/support/mcp-modern.mjs');
export const referenceServer = (name, ...args) =>
  node(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args);

/** The input of a call that notes its start, and waits until it is let go. */
export function heldCall() {
  const folder = scratchFolder();
  const input = { ledger: join(folder, 'ledger'), until: join(folder, 'open') };
  const notes = () => lines(input.ledger);
  return { input, notes, started: (count = 1) => expect.poll(() => notes().length).toBe(count) };
}

/** `intercept` may answer a request in the server's place. */
export async function startModernHttp(intercept = () => undefined) {
  const handler = createMcpHandler(modernServer, { legacy: 'reject' });
  const fetch = async (request) => (await intercept(request)) ?? handler.fetch(request);
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}
