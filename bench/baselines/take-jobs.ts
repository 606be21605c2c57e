import { getEachMessage, sendMessage } from 'execa';

/** Each message names scripts to run at once, and is answered when all have ended. */
export async function takeJobs(run) {
  const jobs = getEachMessage();
  await sendMessage('ready');
  for await (const models of jobs) await sendMessage(await Promise.all(models.map(run)));
}
