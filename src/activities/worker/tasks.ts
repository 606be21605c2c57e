// For the tasks that need no runner.
import { pageOfStoredOutput } from '../../runner/commands/stored-output.js';
import type { Handlers } from '../harness.js';

export const taskActivities: Handlers<'readStoredOutput' | 'closeCall'> = {
  closeCall: async (data, { key, ending }) =>
    (await data.create(`call-endings/${key}`, ending)) ? ending : data.read(`call-endings/${key}`),

  readStoredOutput: (data, { ref, offset, pattern }) => pageOfStoredOutput(data, ref, { offset, pattern }),
};
