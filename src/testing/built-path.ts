import { fileURLToPath } from 'node:url';

/** A file of this folder as Node can run it. The path holds from `src/` and from `dist/` alike. */
export function builtPath(name: string): string {
  return fileURLToPath(new URL(`../../dist/testing/${name}`, import.meta.url));
}
