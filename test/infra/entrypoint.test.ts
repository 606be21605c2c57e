import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { lines, scratchFolder } from '../support/harness.js';
import { entrypoint } from './deployment.js';

describe('infra/entrypoint.sh', () => {
  /** A stand-in for the program, which takes the next of `steps` each time it is started. */
  function standIn(args, ...steps) {
    const folder = scratchFolder();
    const [program, log] = [join(folder, 'program'), join(folder, 'log')];
    const cases = steps.map((step, index) => `${index + 1}) ${step};;`).join('\n');
    writeFileSync(program, `#!/bin/bash\necho "$*" >> ${log}\ncase $(($(wc -l < ${log}))) in\n${cases}\nesac\n`, {
      mode: 0o755,
    });
    return { ...entrypoint(program, args), starts: () => lines(log) };
  }

  const said = (stream) => new Promise((resolve) => stream.once('data', resolve));

  it('starts a crashed runner again, with its arguments, until it exits as idle', async () => {
    const { exited, starts } = standIn(['runner', '--exit-when-idle', '5'], 'exit 1', 'kill -KILL $$', 'exit 0');
    const { exitCode, stderr } = await exited;
    expect(exitCode).toBe(0);
    expect(starts()).toEqual(Array(3).fill('runner --exit-when-idle 5'));
    const logged = stderr.split('\n').filter((line) => line.startsWith('{'));
    expect(logged.map((line) => JSON.parse(line).exitCode)).toEqual([1, 137]);
  });

  it.each([
    ['runner', 2],
    ['worker', 1],
  ])('ends when the %s exits with %i', async (role, code) => {
    const { exited, starts } = standIn([role], `exit ${code}`);
    expect((await exited).exitCode).toBe(code);
    expect(starts()).toEqual([role]);
  });

  it.each([0, 1])('passes SIGTERM on, and ends with the runner, here with %i', async (code) => {
    const serve = `trap 'echo stopped; exit ${code}' TERM; echo ready; while :; do sleep 0.05; done`;
    const { child, exited, starts } = standIn(['runner'], serve);
    await said(child.stdout);
    child.kill();
    expect(await exited).toMatchObject({ exitCode: code, stdout: 'ready\nstopped' });
    expect(starts()).toHaveLength(1);
  });

  it('ends at a SIGTERM while the runner keeps crashing', async () => {
    const { child, exited } = standIn(['runner'], ...Array(500).fill('exit 1'));
    await said(child.stderr);
    child.kill();
    expect((await exited).signal).toBeUndefined();
  });
});
