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

const pages = ['README.md', ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? join('docs', name) : []))];

test('no page holds what is left of a merge', () => {
  expect(pages.filter((page) => /^(<{7}|>{7}) /m.test(read(page)))).toEqual([]);
});

test('every link to a heading finds it', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#([^)]+)/g)]
      .filter(([, file, anchor]) => !anchorsOf(file ? join(dirname(page), file) : page).includes(anchor))
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('every link to a file leads somewhere', () => {
  const targets = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => join(dirname(page), target)),
  );
  expect(targets.length).toBeGreaterThan(10);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});
