import { z } from 'zod';
import { MAX_TIMEOUT_SECONDS } from './constants.js';
import { shellCommand, withoutNul } from './requests.js';

const task = z.string().min(1).max(64);
const taskId = task.describe('A task id such as bg_0001, or a task name.');
const seconds = z.number().positive().max(MAX_TIMEOUT_SECONDS);
const path = withoutNul.min(1).max(4096).describe('Relative to the workspace root.');

/** Each tool's input, described for the model. The names are part of the public contract. */
export const toolInputs = {
  bash: z
    .strictObject({
      command: shellCommand,
      run_in_background: z
        .boolean()
        .optional()
        .describe('true: return a task id at once. false: block until it ends, however long. Usually leave it out.'),
      timeout_seconds: seconds
        .optional()
        .describe('Kill it this long after it starts. Default 3600; none for a service.'),
      name: task
        .regex(/^(?!bg_\d+$)/, 'must not look like a task id')
        .optional()
        .describe('Use it in place of the task id, also in later calls of this reply. A reused name means the latest.'),
      after: z
        .array(task)
        .max(64)
        .optional()
        .describe(
          'Names or ids of tasks that must succeed first (a service: be ready). Otherwise this one is skipped.',
        ),
      lock: task.optional().describe('Tasks with the same lock run one at a time, e.g. those that share a database.'),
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
    })
    .describe(
      `Run a command in a new bash in the workspace root. Nothing carries over between calls (cd, exports), there is no terminal, and stdin is closed.

A quick command returns its output. A slow one becomes a background task: you get its id at once, and a <task_notification> when it ends. That happens when you set run_in_background, after, lock, priority, service, notify_on or stdin; when it runs a program known to be slow (installs, builds, test suites); or when it is still running after ten seconds. If a command is moved to the background without your asking, the later bash calls of that reply queue behind it, and are skipped if it fails.

Do not use "&", nohup or sleep to manage timing, and do not pipe to tail to shorten output: the whole log is kept for check_background.`,
    ),
  check_background: z
    .strictObject({
      task_id: taskId.optional(),
      offset: z.int().nonnegative().optional().describe('Where to start in the output, as given by the previous page.'),
    })
    .describe(
      "Without task_id, list the tasks. With one, read its status and output, up to 50,000 characters a page. Use it when a notification's summary is not enough, or to read a service's log. Never call it to see whether a task has ended: you will be told.",
    ),
  wait_background: z
    .strictObject({
      task_ids: z.array(task).max(64).optional().describe('Ids or names. Default: all tasks but services.'),
      timeout_seconds: seconds.optional().describe('Stop waiting after this long. The tasks keep running.'),
    })
    .describe(
      'Block until one of the tasks ends, a notify_on text appears, or the user writes. Ending your turn waits just as well; use this to wait for particular tasks, or with a timeout.',
    ),
  kill_background: z
    .strictObject({ task_id: taskId })
    .describe(
      'Stop a task and everything it started, or take a queued one off the queue. Returns its last output; no notification follows. Kill work that your later edits have made pointless.',
    ),
  write_stdin: z
    .strictObject({
      task_id: taskId,
      text: z.string().describe('Sent as is: end it with a newline to finish a line.'),
      close: z.boolean().optional().describe('Close stdin after the text.'),
    })
    .describe('Send text to a task that was started with stdin: true.'),
  read_file: z
    .strictObject({
      path,
      offset: z.int().nonnegative().optional().describe('The first line to read, counting from 1.'),
      limit: z.int().positive().optional().describe('How many lines to read. Default 2000.'),
    })
    .describe('Read a text file of the workspace. A long file comes in pages. It never waits for background tasks.'),
  write_file: z
    .strictObject({ path, content: z.string() })
    .describe(
      'Create a file, with its folders, or replace it whole. For a change to an existing file prefer edit_file.',
    ),
  edit_file: z
    .strictObject({
      path,
      old_text: z.string().min(1).describe('The exact text to replace, with enough context to occur only once.'),
      new_text: z.string(),
      replace_all: z.boolean().optional().describe('Replace every occurrence.'),
    })
    .describe("Replace text in a file. Both texts are literal. The file's line endings and mode are kept."),
};

export type ToolName = keyof typeof toolInputs;
export type ToolInput<Name extends ToolName> = z.infer<(typeof toolInputs)[Name]>;
