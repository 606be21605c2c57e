import { execa } from 'execa';

export class GitFailure extends Error {}

export interface GitOptions {
  cwd: string;
  env?: Record<string, string>;
  input?: string | Uint8Array;
  cancelSignal?: AbortSignal;
}

export type Git = (args: string[], options: GitOptions) => Promise<Buffer>;

export const MAX_GIT_OUTPUT_BYTES = 256 * 1024 * 1024;

export function gitWith(baseEnv: Record<string, string>): Git {
  return async (args, { env, ...options }) => {
    const result = await execa('git', args, {
      ...options,
      ...(options.input === undefined && { stdin: 'ignore' as const }),
      env: { ...baseEnv, LC_ALL: 'C', ...env },
      extendEnv: false,
      // With no terminal, ssh cannot stop to ask.
      detached: true,
      encoding: 'buffer',
      stripFinalNewline: false,
      maxBuffer: MAX_GIT_OUTPUT_BYTES,
      reject: false,
    });
    options.cancelSignal?.throwIfAborted();
    if (!result.failed) return Buffer.from(result.stdout);
    const cause = result.isMaxBuffer
      ? `its output passed ${MAX_GIT_OUTPUT_BYTES} bytes`
      : Buffer.from(result.stderr).toString().trim() || result.code;
    throw new GitFailure(`git ${args[0]} failed: ${cause}`.replace(/\/\/[^/\s]*@/g, '//'));
  };
}
