import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.js';

export default defineConfig({
  test: {
    ...base.test,
    include: ['test/upgrade/*.test.ts'],
    exclude: [],
    globalSetup: ['test/upgrade/build-release.ts', base.test.globalSetup],
  },
});
