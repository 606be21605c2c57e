// The model call and the tool of both baselines: the same SDK, streaming, and execa.
import Anthropic from '@anthropic-ai/sdk';
import { execa } from 'execa';

const anthropic = new Anthropic({ maxRetries: 0 });
const tools = [
  {
    name: 'bash',
    description: 'Run a command.',
    input_schema: { type: 'object', properties: { command: { type: 'string' } } },
  },
];

export async function callModel(model, messages) {
  return (await anthropic.messages.stream({ model, max_tokens: 1000, tools, messages }).finalMessage()).content;
}

export async function runTool({ id, input }) {
  const { all } = await execa('bash', ['--norc', '-c', input.command], { all: true, stdin: 'ignore', reject: false });
  return { type: 'tool_result', tool_use_id: id, content: all };
}
