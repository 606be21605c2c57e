// Serves the page's built files. They hold no data, so they need no token.
import { readFile } from 'node:fs/promises';
import type { OpenAPIHono } from '@hono/zod-openapi';
import { compress } from 'hono/compress';
import { etag } from 'hono/etag';

/** The path holds from `src/` and from `dist/` alike. */
const FOLDER = new URL('../../dist/page/', import.meta.url);

const FILES = [
  { path: '/', name: 'index.html', type: 'text/html' },
  { path: '/page.js', name: 'page.js', type: 'text/javascript' },
  { path: '/page.css', name: 'page.css', type: 'text/css' },
  { path: '/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // A run's images need the token, so the page fetches them itself.
  "img-src 'self' blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // No string can become markup, whatever a library does.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  'cache-control': 'no-cache',
  'content-security-policy': POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export function addPage(app: OpenAPIHono): void {
  for (const { path, name, type } of FILES)
    app.get(path, compress(), etag(), async (c) =>
      c.body(await readFile(new URL(name, FOLDER), 'utf8'), 200, {
        ...HEADERS,
        'content-type': `${type}; charset=utf-8`,
      }),
    );
}
