import { fileURLToPath } from 'node:url';

/** Made by the build. The path holds from `src/` and from `dist/` alike. */
export const WORKFLOW_BUNDLE_PATH = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));
