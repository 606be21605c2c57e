// Validates a reply's tool calls, and reduces them to the small plans that the workflow decides on.
import type { ToolUseBlockParam } from '@anthropic-ai/sdk/resources/messages';
import { DEFAULT_TIMEOUT_SECONDS } from '../contract/constants.js';
import { describeIssues } from '../contract/issues.js';
import { type ToolInput, type ToolName, toolInputs } from '../contract/tools.js';
import type { BashPlan, CallPlan } from '../domain/plans.js';
import { isKnownSlow } from '../runner/commands/slow-commands.js';
import { type Entry, toolUsesOf } from '../store/transcript.js';
import { clip, preview } from '../support/text.js';

/** Calls past this get no plan, and so are answered as not run. */
export const MAX_CALLS_IN_REPLY = 500;

function modeOf(input: ToolInput<'bash'>): BashPlan['mode'] {
  const { run_in_background: flag, after, lock, priority, service, notify_on, stdin } = input;
  if (flag || after || lock || priority !== undefined || service || notify_on || stdin) return 'background';
  if (flag === false) return 'foreground';
  return isKnownSlow(input.command) ? 'slow' : 'auto';
}

const PLANNERS: { [Name in ToolName]: (input: ToolInput<Name>) => CallPlan } = {
  bash: (input) => ({
    tool: 'bash',
    preview: preview(input.command),
    mode: modeOf(input),
    timeoutSeconds: input.timeout_seconds ?? (input.service ? null : DEFAULT_TIMEOUT_SECONDS),
    name: input.name,
    after: input.after,
    lock: input.lock,
    priority: input.priority,
    service: input.service,
    watchesOutput: input.notify_on ? true : undefined,
    stdin: input.stdin,
  }),
  check_background: (input) => ({ tool: 'check_background', task: input.task_id, offset: input.offset }),
  wait_background: (input) => ({
    tool: 'wait_background',
    tasks: input.task_ids,
    timeoutSeconds: input.timeout_seconds,
  }),
  kill_background: (input) => ({ tool: 'kill_background', task: input.task_id }),
  write_stdin: (input) => ({ tool: 'write_stdin', task: input.task_id, close: input.close }),
  read_file: (input) => ({ tool: 'read_file', preview: preview(input.path) }),
  write_file: (input) => ({ tool: 'write_file', preview: preview(input.path) }),
  edit_file: (input) => ({ tool: 'edit_file', preview: preview(input.path) }),
};

function invalid({ input }: ToolUseBlockParam, error: string): CallPlan {
  const name = (input as { name?: unknown } | null)?.name;
  return { tool: 'invalid', error: clip(error, 600), name: typeof name === 'string' ? clip(name, 64) : undefined };
}

function planCall(use: ToolUseBlockParam): CallPlan {
  if (!Object.hasOwn(toolInputs, use.name)) {
    return invalid(
      use,
      `There is no tool "${clip(use.name, 64)}". The tools are ${Object.keys(toolInputs).join(', ')}.`,
    );
  }
  const tool = use.name as ToolName;
  const parsed = toolInputs[tool].safeParse(use.input);
  return parsed.success
    ? PLANNERS[tool](parsed.data as never)
    : invalid(use, `Invalid input for ${tool}: ${describeIssues(parsed.error)}`);
}

export function planCalls(reply: Entry): CallPlan[] {
  const { stopReason, content } = reply;
  const wasCutOff = stopReason === 'max_tokens' || stopReason === 'model_context_window_exceeded';
  return toolUsesOf(reply)
    .slice(0, MAX_CALLS_IN_REPLY)
    .map((use) => {
      if (stopReason === 'refusal' || stopReason === 'schema_enforcement_failed') {
        return invalid(use, `Not run: the reply stopped with ${stopReason}.`);
      }
      // Its input may parse and still be only the first half of a file or a command.
      if (wasCutOff && use === content.at(-1)) return invalid(use, `Not run: this call was cut off (${stopReason}).`);
      return planCall(use);
    });
}
