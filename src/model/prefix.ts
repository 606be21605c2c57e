import type { Tool as ToolDefinition } from '@anthropic-ai/sdk/resources/messages';
import { z } from 'zod';
import type { Prefix, RunSpec, RunStore } from '../store/run-store.js';
import { TOOLS } from '../tools/index.js';
import { BASE_PROMPT } from './system-prompt.js';

function systemPrompt(instructions: string | undefined, addition: string | undefined): string {
  return [
    BASE_PROMPT,
    instructions?.trim() && `# The project's instructions, from its AGENTS.md\n${instructions}`,
    addition?.trim() && `# Instructions for this run\n${addition}`,
  ]
    .filter(Boolean)
    .join('\n\n')
    .toWellFormed();
}

function toolDefinitions(): ToolDefinition[] {
  return TOOLS.map(({ name, description, input }) => {
    // Bounds and patterns are checked when a call arrives; in the schema they would only cost tokens.
    const override = ({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void => {
      for (const noise of ['pattern', 'minLength', 'maxLength', 'maximum', 'maxItems']) delete jsonSchema[noise];
    };
    const { $schema: _, ...input_schema } = z.toJSONSchema(input, { override });
    return { name, description, input_schema: input_schema as ToolDefinition.InputSchema };
  });
}

/** Fixed at the run's first model call, so that a deploy that rewords it changes no live run. */
export async function loadPrefix(data: RunStore, spec: RunSpec, isFirstTurn: boolean): Promise<Prefix> {
  const stored = await data.find('prefix');
  if (stored) return stored;
  if (isFirstTurn) {
    const origin = await data.find('origin');
    await data.create('prefix', { system: systemPrompt(origin?.instructions, spec.system), tools: toolDefinitions() });
  }
  return data.read('prefix');
}
