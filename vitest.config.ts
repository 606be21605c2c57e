import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // It needs the git history, and has a script of its own.
    exclude: ['test/upgrade/**'],
    globalSetup: 'test/support/global-setup.ts',
    // Generous: they only end a test that hangs. Nothing here measures speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
    maxWorkers: 2,
    silent: 'passed-only',
  },
});
