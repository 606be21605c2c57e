import { z } from 'zod';

export const MAX_BODY_BYTES = 16 * 1024 * 1024;
export const MAX_WORKSPACE_FILES = 10_000;
export const MAX_UNREAD_MESSAGES = 100;
export const MAX_SECRETS_BYTES = 64_000;
const MAX_MESSAGE_IMAGES = 20;
const MAX_TOOLS = 128;
const MAX_MCP_SERVERS = 20;
const MAX_SCHEMAS_BYTES = 200_000;
const MAX_RESULT_BYTES = 1_000_000;
/** Longer than a command may run: a person may be away for a week. */
const MAX_ANSWER_SECONDS = 365 * 24 * 3600;

const words = z.string().regex(/\S/, 'must not be blank');
export const withoutNul = z.string().refine((text) => !text.includes('\0'), 'must not contain a NUL character');
export const shellCommand = withoutNul.regex(/\S/, 'must not be blank');

export const RunId = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.-]{0,127}$/,
    'must be 1 to 128 letters, digits, "_", "." or "-", starting with a letter or digit',
  );

function fitsIn(bytes: number): [(value: unknown) => boolean, string] {
  const fits = (value: unknown): boolean => {
    try {
      return Buffer.byteLength(JSON.stringify(value)) <= bytes;
    } catch {
      return false; // Nested too deeply to write out.
    }
  };
  return [fits, `must be at most ${bytes} bytes as JSON`];
}

function filePathFault(path: string, all: Record<string, string>): string | undefined {
  const parts = path.split('/');
  if (parts.some((part) => ['', '.', '..'].includes(part))) return 'must be a relative path without "." or ".." parts';
  if (path.includes('\0') || !path.isWellFormed()) return 'must be valid text without NUL';
  if (parts.some((part) => part.toLowerCase() === '.git')) return 'must not be inside .git';
  if (Buffer.byteLength(path) > 1024 || parts.some((part) => Buffer.byteLength(part) > 255)) {
    return 'must be at most 1024 bytes, and 255 for each part';
  }
  const file = parts.map((_, depth) => parts.slice(0, depth).join('/')).find((parent) => Object.hasOwn(all, parent));
  return file ? `is below "${file}", which is a file` : undefined;
}

const Files = z.record(z.string(), z.string()).superRefine((files, context) => {
  const paths = Object.keys(files);
  if (paths.length > MAX_WORKSPACE_FILES) {
    context.addIssue({ code: 'custom', message: `must hold at most ${MAX_WORKSPACE_FILES} files` });
    return;
  }
  for (const path of paths) {
    const message = filePathFault(path, files);
    if (message) context.addIssue({ code: 'custom', path: [path], message });
  }
});

/** What `git check-ref-format --branch` refuses, and what would read as an option, a refspec or a full ref. */
const NOT_A_BRANCH =
  /^(?:[-+]|refs\/|HEAD$|@$)|[\s\p{Cc}\p{Cs}~^:?*[\\]|\.\.|@\{|(?:^|\/)(?:[./]|$)|\.lock(?:\/|$)|\.$/u;

const Branch = z
  .string()
  .max(255)
  .refine((name) => !NOT_A_BRANCH.test(name), 'must be a branch name, such as fix/login');

const GitToken = withoutNul.min(1).max(4096).regex(/^\S+$/, 'must not contain white space');

const Git = z.strictObject({
  url: z
    .string()
    .max(2048)
    .regex(
      /^(?:(?:https?|ssh|git|file):\/\/|\/|\w[\w.-]*@[\w.-]+:)\P{Cc}+$/u,
      'must be an http(s), ssh, git or file URL, user@host:path, or an absolute path',
    ),
  ref: z
    .string()
    .max(255)
    .regex(/^[^-+\s\p{Cc}~^:?*[\\][^\s\p{Cc}~^:?*[\\]*$/u, 'must be a branch, a tag, a commit or a full ref')
    .optional(),
  token: GitToken.optional().describe('For the clone, fetch_remote and push_branch. No command can read it.'),
  push: z.strictObject({ branch: Branch }).optional().describe('The one branch that the run may push.'),
  depth: z.int().positive().max(1_000_000).optional(),
});

export const WorkspaceSource = z
  .strictObject({
    files: Files.optional(),
    git: Git.optional(),
    path: withoutNul.startsWith('/', 'must be an absolute path').max(4096).optional(),
    upload: z.string().min(1).max(64).optional().describe('The id that `POST /v1/uploads` gave.'),
  })
  .refine((source) => Object.keys(source).length <= 1, 'must have only one of files, git, path and upload')
  .meta({ id: 'Workspace' });

export const Limits = z
  .strictObject({
    maxTurns: z.int().positive().optional().describe('Model calls for each user message. Default 500.'),
    maxTokens: z.int().positive().optional().describe('Input, output and cache tokens over the whole run.'),
    maxCostUsd: z.number().positive().optional().describe('Over the whole run. The model needs a known price.'),
    maxSeconds: z.number().positive().max(1e8).optional().describe('For each user message, approvals aside.'),
    maxParallelTasks: z.int().positive().max(500).optional().describe('Default 16.'),
    maxAgents: z.int().nonnegative().max(100).optional().describe('Sub-agents over the whole tree. Default 0.'),
  })
  .meta({ id: 'Limits' });

const Webhook = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).max(2048),
  secret: z
    .string()
    .min(1)
    .max(1024)
    .refine(
      (secret) => !secret.startsWith('whsec_') || z.base64().min(4).safeParse(secret.slice(6)).success,
      'must be base64 after "whsec_"',
    ),
});

export const Environment = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/, 'must be a variable name: letters, digits and "_"'),
  withoutNul,
);

const Secrets = Environment.refine(...fitsIn(MAX_SECRETS_BYTES)).superRefine((secrets, context) => {
  for (const [name, value] of Object.entries(secrets)) {
    if (value.length < 4)
      context.addIssue({ code: 'custom', path: [name], message: 'must be at least 4 characters, to be masked' });
  }
});

const Image = z
  .strictObject({
    mediaType: z
      .enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp'])
      .optional()
      .describe('Where the bytes are of another of these types, they decide.'),
    data: z
      .string()
      .refine((text) => !/[^\w+/=\s-]/.test(text), 'must be base64, with no "data:" prefix')
      .describe('Base64.'),
  })
  .meta({ id: 'Image' });

const Images = z.array(Image).max(MAX_MESSAGE_IMAGES, `must hold at most ${MAX_MESSAGE_IMAGES} images`);

const identityPart = z
  .string()
  .max(200)
  .regex(/^[^<>\p{Cc}]*$/u, 'must be one line without "<" or ">"')
  .regex(/[\p{L}\p{N}]/u, 'must have a letter or a digit');

const JsonSchema = z.record(z.string(), z.unknown()).describe('A JSON Schema, read as draft 2020-12.');

const CallerTool = z
  .strictObject({
    name: z.string().regex(/^[\w-]{1,64}$/, 'must be 1 to 64 of A-Z, a-z, 0-9, "_" and "-"'),
    description: z.string(),
    inputSchema: JsonSchema,
    background: z.boolean().optional().describe('The model gets a task id at once, and works on.'),
    timeoutSeconds: z.number().positive().max(MAX_ANSWER_SECONDS).optional().describe('Default: one day.'),
  })
  .meta({ id: 'CallerTool' });

const Headers = z.record(
  z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'must be the name of a header'),
  z.string().regex(/^[\t\x20-\x7e]*$/, 'must be printable ASCII'),
);

const McpServer = z
  .strictObject({
    type: z
      .enum(['stdio', 'http', 'streamable-http'], 'must be stdio or http; the older sse is not supported')
      .optional(),
    command: shellCommand.optional().describe('A program that speaks MCP on stdio. It runs where commands do.'),
    args: z.array(withoutNul).optional(),
    env: Environment.optional().describe('Stored encrypted.'),
    url: z
      .url({ protocol: /^https?$/, error: 'must be an http or https URL', abort: true })
      .refine((url) => !new URL(url).username && !new URL(url).password, 'must have no user or password; use headers')
      .optional()
      .describe('A server that speaks Streamable HTTP.'),
    headers: Headers.optional().describe('Stored encrypted. No command can read them.'),
  })
  .refine(
    ({ type, command, args, env, url, headers }) =>
      url ? !(command || args || env || type === 'stdio') : command && !headers && (type ?? 'stdio') === 'stdio',
    'must have either command, with args and env, or url, with headers',
  )
  .meta({ id: 'McpServer' });

/** With "__" in a name, one server's tools could pass for another's in `autoApprove`. */
const McpServers = z
  .record(
    z
      .string()
      .regex(
        /^(?!.*__)[A-Za-z0-9](?:[\w-]{0,30}[A-Za-z0-9])?$/,
        'must be 1 to 32 of A-Z, a-z and 0-9, with single "_" or "-" between',
      ),
    McpServer,
  )
  .refine((servers) => Object.keys(servers).length <= MAX_MCP_SERVERS, `must hold at most ${MAX_MCP_SERVERS} servers`)
  .refine(...fitsIn(100_000));

export const CreateRun = z
  .strictObject({
    prompt: words,
    images: Images.optional().describe('Shown to the model with the prompt.'),
    id: RunId.optional().describe('Makes the request safe to repeat.'),
    model: words.max(200).optional(),
    system: z.string().max(1_000_000).optional().describe('Added to the system prompt.'),
    effort: z.enum(['low', 'medium', 'high', 'xhigh', 'max']).optional(),
    workspace: WorkspaceSource.optional(),
    author: z.strictObject({ name: identityPart, email: identityPart }).optional().describe("Of the run's commits."),
    env: Environment.refine(...fitsIn(100_000)).optional(),
    secrets: Secrets.optional().describe('Variables for the commands that are stored encrypted, and masked in output.'),
    network: z
      .boolean()
      .optional()
      .describe('Whether commands reach the outside. Default true; false needs the sandbox.'),
    setup: shellCommand.max(100_000).optional().describe('Starts as the task "setup"; commands wait for it.'),
    verify: z
      .strictObject({ command: shellCommand.max(100_000), maxAttempts: z.int().positive().max(100).optional() })
      .optional()
      .describe('Runs when the model stops. A failure goes back to the model, 3 attempts by default.'),
    limits: Limits.optional(),
    approvals: z.enum(['none', 'commands', 'all']).optional(),
    autoApprove: z
      .array(shellCommand.max(1000))
      .max(100)
      .optional()
      .describe(
        'Commands that need no approval, word for word. A final " *" allows more words. Also MCP tools, as "mcp__docs__*".',
      ),
    tools: z
      .array(CallerTool)
      .max(MAX_TOOLS)
      .refine(...fitsIn(MAX_SCHEMAS_BYTES))
      .optional()
      .describe('Tools that the caller runs. Their calls appear in `pendingCalls`.'),
    mcpServers: McpServers.optional().describe('As in `.mcp.json`. Their tools are named `mcp__NAME__TOOL`.'),
    questions: z.boolean().optional().describe('Offers `ask_user`, whose calls appear in `pendingCalls`.'),
    outputSchema: JsonSchema.refine(...fitsIn(MAX_SCHEMAS_BYTES))
      .optional()
      .describe("A JSON Schema for the run's `output`, which the model must then submit."),
    webhook: Webhook.optional(),
    metadata: z
      .record(z.string(), z.unknown())
      .refine(...fitsIn(16_384))
      .optional(),
  })
  .meta({ id: 'CreateRun' });

export const ForkRun = z
  .strictObject({
    prompt: words.describe('The next message of the conversation.'),
    turn: z.int().nonnegative().optional().describe('Of a checkpoint. Default: the latest.'),
    ...CreateRun.pick({ id: true, model: true, effort: true, metadata: true }).shape,
    limits: Limits.optional().describe("Replaces the named ones of the run's limits."),
  })
  .meta({ id: 'ForkRun' });

export const SendMessage = z
  .strictObject({
    text: words,
    images: Images.optional().describe('Shown to the model with the text.'),
    id: z.string().min(1).max(200).optional().describe('Makes the request safe to repeat.'),
    interrupt: z.boolean().optional().describe('Abandon the model call or the wait that is under way.'),
    limits: Limits.optional().describe("Replaces the named ones of the run's limits."),
  })
  .meta({ id: 'SendMessage' });

export const Decision = z
  .strictObject({ approve: z.boolean(), reason: z.string().max(4000).optional() })
  .meta({ id: 'Decision' });

export const TaskResult = z
  .strictObject({
    output: z
      .unknown()
      .refine((value) => value !== undefined, { error: 'is required', abort: true })
      .refine(...fitsIn(MAX_RESULT_BYTES))
      .describe('Text, or any other JSON value, which the model reads as JSON.'),
    isError: z.boolean().optional(),
  })
  .meta({ id: 'TaskResult' });

export const ReplaceCredentials = z
  .strictObject({
    secrets: Secrets.optional().describe('Replaces or adds those that it names. The others stay.'),
    gitToken: GitToken.optional().describe('Replaces workspace.git.token.'),
  })
  .meta({ id: 'ReplaceCredentials' });

export type WorkspaceSource = z.infer<typeof WorkspaceSource>;
export type Image = z.infer<typeof Image>;
export type Limits = z.infer<typeof Limits>;
export type CreateRun = z.infer<typeof CreateRun>;
export type ForkRun = z.infer<typeof ForkRun>;
export type SendMessage = z.infer<typeof SendMessage>;
export type CallerTool = z.infer<typeof CallerTool>;
export type TaskResult = z.infer<typeof TaskResult>;
export type Decision = z.infer<typeof Decision>;
export type ReplaceCredentials = z.infer<typeof ReplaceCredentials>;
