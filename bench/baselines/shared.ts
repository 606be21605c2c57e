// The model call and the tool of both baselines: the same SDK, streaming, and execa.
import Anthropic from '@anthropic-ai/sdk';
import { execa } from 'execa';

const anthropic = new Anthropic({ maxRetries: 0 });
/** Our own system prompt and tools, so that every loop sends as much. */
const prefix = JSON.parse(process.argv[2]);

export async function callModel(model, messages) {
  return (await anthropic.messages.stream({ model, max_tokens: 1000, ...prefix, messages }).finalMessage()).content;
}

export async function runTool({ id, input }) {
  const { all } = await execa('bash', ['--norc', '-c', input.command], { all: true, stdin: 'ignore', reject: false });
  return { type: 'tool_result', tool_use_id: id, content: all };
}
