import { z } from 'zod';
import { DEFAULT_TIMEOUT_SECONDS } from '../contract/constants.js';
import { shellCommand, withoutNul } from '../contract/requests.js';
import type { StartPlan } from '../domain/plans.js';
import { traitsOf } from '../runner/scripts/traits.js';
import { preview } from '../support/text.js';
import { seconds, TIMEOUT_HINTS, taskName } from './fields.js';
import { defineTool } from './tool.js';

const input = z.strictObject({
  command: shellCommand,
  run_in_background: z
    .boolean()
    .optional()
    .describe('true: return a task id at once. false: block until it ends, however long. Usually leave it out.'),
  timeout_seconds: seconds.optional().describe('Kill it this long after it starts. Default 3600; none for a service.'),
  name: taskName
    .regex(/^(?!bg_\d+$)/, 'must not look like a task id')
    .optional()
    .describe('Use it in place of the task id, also in later calls of this reply. A reused name means the latest.'),
  after: z
    .array(taskName)
    .max(64)
    .optional()
    .describe('Names or ids of tasks that must succeed first (a service: be ready). Otherwise this one is skipped.'),
  lock: taskName.optional().describe('Tasks with the same lock run one at a time, e.g. those that share a database.'),
  priority: z.number().optional().describe('Among queued tasks, higher starts first. Default 0.'),
  service: z
    .boolean()
    .optional()
    .describe('For a dev server or watcher: nothing waits for it to exit, and it is stopped when the run ends.'),
  notify_on: withoutNul
    .min(1)
    .max(500)
    .optional()
    .describe('Literal text, e.g. "listening on". You are notified once, when the output first contains it.'),
  stdin: z.boolean().optional().describe('Keep stdin open for write_stdin.'),
});

export type BashInput = z.infer<typeof input>;

function modeOf(call: BashInput): StartPlan['mode'] {
  const { run_in_background: flag, after, lock, priority, service, notify_on, stdin } = call;
  if (flag || after || lock || priority !== undefined || service || notify_on || stdin) return 'background';
  if (flag === false) return 'foreground';
  return traitsOf(call.command).isSlow ? 'slow' : 'auto';
}

export const bashTool = defineTool({
  name: 'bash',
  description: `Run a command in a new bash in the workspace root. Nothing carries over between calls (cd, exports), there is no terminal, and stdin is closed.

A quick command returns its output. A slow one becomes a background task: you get its id at once, and a <task_notification> when it ends. That happens when you set run_in_background, after, lock, priority, service, notify_on or stdin; when it runs a program known to be slow (installs, builds, test suites); or when it is still running after ten seconds. If a command is moved to the background without your asking, the later bash calls of that reply queue behind it, and are skipped if it fails.

Do not use "&", nohup or sleep to manage timing, and do not pipe to tail to shorten output: the whole log is kept for check_background.`,
  input,
  aliases: { cmd: 'command', background: 'run_in_background' },
  hints: { ...TIMEOUT_HINTS, cwd: 'start the command with cd', workdir: 'start the command with cd' },
  effect: 'execute',
  plan: (call) => ({
    shape: 'start',
    kind: 'command',
    preview: preview(call.command),
    mode: modeOf(call),
    timeoutSeconds: call.timeout_seconds ?? (call.service ? null : DEFAULT_TIMEOUT_SECONDS),
    name: call.name,
    after: call.after,
    lock: call.lock,
    priority: call.priority,
    service: call.service,
    watchesOutput: call.notify_on ? true : undefined,
    stdin: call.stdin,
  }),
  taskTitle: ({ command }) => command,
});
