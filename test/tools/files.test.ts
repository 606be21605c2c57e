import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { changeOnce } from '../../src/runner/files/change.js';
import { replaceText } from '../../src/runner/files/replace-text.js';
import { RunnerHome } from '../../src/runner/run-folder.js';
import { bash, scratchFolder, toolCall, useApp } from '../support/harness.js';

const edit = (path, old_text, new_text, more) => toolCall('edit_file', { path, old_text, new_text, ...more });
const read = (path, more) => toolCall('read_file', { path, ...more });
const write = (path, content) => toolCall('write_file', { path, content });

describe('replacing text', () => {
  test.each([
    ['replacement patterns are literal', 'a b', 'b', '$& $$ $1', 'a $& $$ $1'],
    ['LF text matches a CRLF file', 'one\r\ntwo\r\nend\r\n', 'one\ntwo', '1\n2\n3', '1\r\n2\r\n3\r\nend\r\n'],
    ['CRLF text matches an LF file', 'one\ntwo\n', 'one\r\ntwo', '1', '1\n'],
    ['a new line in a CRLF file gets CRLF', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
    ['a match that starts at a line ending takes all of it', 'a\r\nb\r\n', '\nb', '', 'a\r\n'],
    ['a match that ends at a line ending takes all of it', 'a\r\nb\r\n', 'a\n', '', 'b\r\n'],
    ['mixed endings stay as they are', 'a\nb\r\nc\n', 'b', 'x\ny', 'a\nx\r\ny\r\nc\n'],
    ['a BOM is kept', '\uFEFFfirst\r\n', 'first', 'erste', '\uFEFFerste\r\n'],
    ['any script', 'привет 世界 😀', '世界 😀', 'мир', 'привет мир'],
  ])('%s', (_, before, old_text, new_text, after) => {
    expect(replaceText(Buffer.from(before), { old_text, new_text }).bytes.toString()).toBe(after);
  });

  test('an ASCII edit of a Latin-1 file keeps the other bytes, and another edit is refused', () => {
    const latin1 = Buffer.from('café = 1', 'latin1');
    expect(replaceText(latin1, { old_text: '1', new_text: '2' }).bytes).toEqual(Buffer.from('café = 2', 'latin1'));
    expect(() => replaceText(latin1, { old_text: '1', new_text: 'é' })).toThrow('not UTF-8');
  });

  test('several matches need replace_all', () => {
    const input = { old_text: 'x', new_text: 'xx' };
    expect(() => replaceText(Buffer.from('x\r\nx'), input)).toThrow('occurs 2 times');
    expect(replaceText(Buffer.from('x\r\nx'), { ...input, replace_all: true })).toEqual({
      bytes: Buffer.from('xx\r\nxx'),
      count: 2,
    });
  });

  test('a retried edit is applied once, with its first result', async () => {
    const workspace = scratchFolder();
    const folder = new RunnerHome(scratchFolder()).of({ id: 'run', incarnation: '0' });
    folder.markPrepared({ workspace });
    const path = join(workspace, 'a');
    writeFileSync(path, 'x');
    const append = (message) =>
      changeOnce(folder, '1-1', async () => ({ inside: 'a', bytes: Buffer.from(`${readFileSync(path)}x`), message }));
    await append('first');
    expect((await append('second')).message).toBe('first');
    expect(readFileSync(path, 'utf8')).toBe('xx');

    // The state of a crash after the record and before the rename.
    writeFileSync(path, 'x');
    writeFileSync(join(workspace, '.meanwhile-0-1-1'), 'xx');
    await append('third');
    expect(readFileSync(path, 'utf8')).toBe('xx');
  });
});

describe('the file tools', () => {
  const app = useApp();

  test('an edit through a link, and of an executable, keeps the link and the mode', async () => {
    const run = await app.call([
      bash('echo "echo old" > tool; chmod 751 tool; ln -s tool link; ln -s made/later dangling'),
      edit('link', 'old', 'new'),
      write('dangling', 'there'),
      bash('readlink link; stat -c %a tool; ./tool; cat made/later; echo; ls -A'),
    ]);
    expect(run.results[3].text).toBe('tool\n751\nnew\nthere\ndangling\nlink\nmade\ntool\n');
  });

  test('nothing outside the workspace is read or written, by any path or link', async () => {
    const outside = scratchFolder();
    writeFileSync(join(outside, 'secret'), 'untouched');
    const paths = [
      `${outside}/secret`,
      '../prepared.json',
      'file-link',
      'folder-link/secret',
      'folder-link/new',
      'dangling',
    ];
    const run = await app.call([
      bash(`ln -s ${outside}/secret file-link; ln -s ${outside} folder-link; ln -s ${outside}/absent dangling`),
      ...paths.flatMap((path) => [read(path), write(path, 'x'), edit(path, 'untouched', 'x')]),
    ]);
    for (const result of run.results.slice(1))
      expect(result).toMatchObject({ isError: true, text: expect.stringContaining('outside the workspace') });
    expect(readFileSync(join(outside, 'secret'), 'utf8')).toBe('untouched');
    expect((await app.fetch(`/v1/runs/${run.id}/files/file-link`)).status).toBe(403);
    expect((await app.fetch(`/v1/runs/${run.id}/files/..%2Fprepared.json`)).status).toBe(403);
  });

  test('a sparse file of any size is refused at once', async () => {
    expect(
      (await app.call([bash('truncate -s 100G sparse'), read('sparse'), bash('rm sparse')])).results[1].text,
    ).toContain('binary');
  });

  test('each refusal names its cause', async () => {
    const run = await app.call([
      bash(String.raw`mkfifo pipe; mkdir folder; printf 'a\0' > binary; echo a > a; ln -s loop loop`),
      ...[read('absent'), read('pipe'), read('folder'), read('binary'), read('loop'), read('a', { offset: 9 })],
      ...[write('folder', ''), write('pipe', ''), write('a/b', ''), write('x'.repeat(300), ''), edit('a', 'z', 'y')],
    ]);
    const causes = [
      'no such file',
      'not a regular file',
      'is a folder',
      'binary',
      'levels of links',
      'only 1 lines',
      'is a folder',
      'not a regular file',
      'not a folder',
      'too long',
      'not found',
    ];
    expect(run.results.slice(1)).toMatchObject(
      causes.map((cause) => ({ isError: true, text: expect.stringContaining(cause) })),
    );
  });

  test('read_file pages by lines, and shows neither a BOM nor carriage returns', async () => {
    const files = { 'a.txt': '\uFEFFone\r\ntwo\r\nthree\r\nfour', empty: '', wide: `${'😀'.repeat(200_000)}\nnext\n` };
    const calls = [read('a.txt'), read('a.txt', { offset: 2, limit: 2 }), read('empty'), read('wide')];
    const [whole, part, empty, wide] = (await app.call(calls, { workspace: { files } })).results.map(
      ({ text }) => text,
    );
    expect([whole, part, empty]).toEqual([
      'one\ntwo\nthree\nfour',
      'two\nthree\n[lines 2 to 3; continue with offset 4]',
      '(empty file)',
    ]);
    expect(wide).toMatch(/^😀{25000}\n\[line 1 is cut here.*\n\[lines 1 to 1; continue with offset 2\]$/u);
  });
});
