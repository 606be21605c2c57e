// The tasks of a chaos run that are no commands, one in each turn: what they are, and their audit.
import { readFileSync } from 'node:fs';
import { toolCall } from '../../src/testing/replies.js';
import { draw, pick } from './draw.js';

const MCP_SERVER = readFileSync(new URL('../support/mcp-server.mjs', import.meta.url), 'utf8');
const LONGEST_MS = 6000;

/** Not every run, since each costs a process. */
const hasMcp = (name) => draw(name, 'mcp') < 0.4;

export const answerTo = (token) => `${token}-answer`;
export const delayOf = (token) => Math.ceil(draw(token, 'time') ** 2 * LONGEST_MS);

/** What the run's request needs for them. */
export function offersOf(name) {
  const inputSchema = { type: 'object', properties: { token: { type: 'string' } } };
  return {
    questions: true,
    tools: [{ name: 'lookup', description: 'Answers.', inputSchema }],
    mcpServers: hasMcp(name) ? { s: { command: process.execPath, args: ['server.mjs'] } } : undefined,
    files: hasMcp(name) ? { 'server.mjs': MCP_SERVER } : {},
  };
}

export function otherTaskOf({ name, ledgerPath }, turn) {
  const token = `${name}:${turn}-other`;
  const mcp = { note: `${token} 0.000 mcp`, ledger: ledgerPath, ms: delayOf(token), says: answerTo(token) };
  const calls = {
    timers: toolCall('set_timer', { seconds: delayOf(token) / 1000, name: token }),
    'calls of the caller': toolCall('lookup', { token }),
    questions: toolCall('ask_user', { question: token }),
    'MCP calls': toolCall(draw(token, 'reads') < 0.3 ? 'mcp__s__look' : 'mcp__s__act', mcp),
  };
  const kinds = Object.keys(calls);
  const kind = pick(hasMcp(name) ? [...kinds, ...Array(3).fill(kinds[3])] : kinds.slice(0, 3), token);
  return { token, kind, call: calls[kind] };
}

/** `delivery` is how its ending reached the model. `wasCutOff` says whether the run's runner died or was given up. */
export function auditOtherTask({ token, kind, call }, { delivery, starts, wasCutOff }, tally) {
  const detail = `${token} ${JSON.stringify(delivery)}`;
  const isMcp = kind === 'MCP calls';
  if (isMcp && wasCutOff && delivery.status === 'lost') return tally.add('MCP calls lost with their runner');
  if (wasCutOff && delivery.status === 'skipped' && starts === 0 && /runner was lost/.test(delivery.text)) return;
  if (delivery.status === 'lost') return tally.fail('endings lost', detail);
  const hasAnswer = call.name === 'set_timer' || delivery.text.includes(answerTo(token));
  if (delivery.status !== 'completed' || !hasAnswer || (isMcp && starts === 0)) tally.fail('endings wrong', detail);
}
