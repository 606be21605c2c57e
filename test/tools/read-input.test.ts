import { expect, test } from 'vitest';
import { findTool } from '../../src/tools/index.js';
import { readInput } from '../../src/tools/read-input.js';

test.each([
  ['bash', { command: 'ls', timeout_seconds: null, after: null }, { command: 'ls' }],
  ['bash', { command: 'ls', description: 'List the files' }, { command: 'ls' }],
  [
    'bash',
    { cmd: 'ls', run_in_background: 'false', timeout_seconds: '30' },
    { command: 'ls', run_in_background: false, timeout_seconds: 30 },
  ],
  ['bash', { command: 'true', after: 'install' }, { command: 'true', after: ['install'] }],
  ['bash', { command: '1', after: '["a", "b"]' }, { command: '1', after: ['a', 'b'] }],
  ['wait_background', { task_id: 'bg_0001' }, { task_ids: ['bg_0001'] }],
  ['edit_file', { file_path: 'a', old_string: '1', new_string: '' }, { path: 'a', old_text: '1', new_text: '' }],
  ['write_file', { path: 'a', file_path: 'a', content: '{"a": 1}' }, { path: 'a', content: '{"a": 1}' }],
])('%s takes %j as meant', (tool, given, input) => {
  expect(readInput(findTool(tool), given)).toEqual({ input });
});

test.each([
  ['bash', { command: 'ls', timeout: 5000 }, 'timeout_seconds'],
  ['wait_background', { timeout: 5 }, 'timeout_seconds'],
  ['bash', { command: 'ls', shell: 'zsh' }, 'The fields are command, run_in_background'],
  ['bash', { command: 'ls', constructor: 1 }, 'unknown field constructor'],
  ['bash', 'ls', 'expected object'],
  ['write_file', { path: 'a', content: null }, 'content'],
  ['write_file', { path: 'a', file_path: 'b', content: '' }, 'path is given twice'],
])('%s does not guess at %j', (tool, given, error) => {
  expect(readInput(findTool(tool), given)).toEqual({ error: expect.stringContaining(error) });
});
