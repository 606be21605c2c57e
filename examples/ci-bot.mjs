// A bot that gets a branch through CI.  node examples/ci-bot.mjs REPOSITORY_URL BRANCH "The job"
// It can be killed at any moment: the same command picks the run up where it is.
import { setTimeout as sleep } from 'node:timers/promises';
import { MeanwhileClient } from 'meanwhile-agent/client';

const [url, branch, job] = process.argv.slice(2);
const { MEANWHILE_URL, MEANWHILE_API_TOKEN, GIT_TOKEN, CI_URL } = process.env;
const client = new MeanwhileClient({ url: MEANWHILE_URL, token: MEANWHILE_API_TOKEN });

/** Stands for your CI's API: `GET CI_URL/COMMIT` gives `{state: "pending" | "passed" | "failed", log}`. */
async function waitForCi(commit, signal) {
  for (;;) {
    const response = await fetch(`${CI_URL}/${commit}`, { signal });
    if (!response.ok) throw new Error(`CI answered ${response.status}.`);
    const build = await response.json();
    if (build.state !== 'pending') return build;
    await sleep(1000, undefined, { signal });
  }
}

const { id } = await client.createRun({
  id: `ci-${branch.replace(/[^\w.-]/g, '-')}`,
  prompt: `${job}\n\nPush your work and wait for CI. If it fails, mend the cause and push again.`,
  workspace: { git: { url, token: GIT_TOKEN, push: { branch } } },
  tools: [
    {
      name: 'wait_for_ci',
      description: 'Wait until CI has built the commit that you last pushed. Returns its state and its log.',
      inputSchema: { type: 'object', properties: {} },
      background: true,
    },
  ],
  outputSchema: {
    type: 'object',
    properties: { verdict: { enum: ['passed', 'gave_up'] }, summary: { type: 'string' } },
    required: ['verdict', 'summary'],
  },
  limits: { maxTurns: 100 },
});

const run = await client.serveTools(id, {
  async wait_for_ci(_input, { signal }) {
    const { push } = await client.getRun(id);
    if (!push) throw new Error('Nothing has been pushed yet. Call push_branch first.');
    console.error(`Waiting for CI on ${push.commit}`);
    const { state, log } = await waitForCi(push.commit, signal);
    return `CI ${state} on ${push.commit}.\n${log}`;
  },
});

console.log(JSON.stringify(run.output ?? run.error));
process.exitCode = run.output?.verdict === 'passed' ? 0 : 1;
