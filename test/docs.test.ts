import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { RunEvent } from '../src/contract/events.js';
import { RunError } from '../src/contract/responses.js';
import { Variables } from '../src/server/settings.js';

const read = (path) => readFileSync(path, 'utf8');
const missingFrom = (path, names) => names.filter((name) => !read(path).includes(`\`${name}\``));

test('every setting, event and run error is in the docs', () => {
  const eventTypes = RunEvent.options.flatMap(({ shape: { type } }) => type.options ?? type.value);
  expect(missingFrom('docs/settings.md', Object.keys(Variables.shape))).toEqual([]);
  expect(missingFrom('docs/api.md', [...eventTypes, ...RunError.shape.code.options])).toEqual([]);
});

test('every link to a file leads somewhere', () => {
  const pages = [
    'README.md',
    ...readdirSync('docs')
      .filter((name) => name.endsWith('.md'))
      .map((name) => join('docs', name)),
  ];
  const targets = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => join(dirname(page), target)),
  );
  expect(targets.length).toBeGreaterThan(10);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});
