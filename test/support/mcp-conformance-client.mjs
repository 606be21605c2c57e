// What the conformance suite runs as its client: a whole run, whose model calls each tool of the server at the last argument.
import { MeanwhileClient } from 'meanwhile-agent/client';

const { MEANWHILE_URL: url, MEANWHILE_API_TOKEN: token } = process.env;
const client = new MeanwhileClient({ url, token });
const { id } = await client.createRun({
  prompt: 'Go.',
  model: 'conformance',
  mcpServers: { s: { url: process.argv.at(-1) } },
});
const { status, error, result } = await client.wait(id);
console.error(result, error);
process.exitCode = status === 'completed' && result === 'All went well.' ? 0 : 1;
