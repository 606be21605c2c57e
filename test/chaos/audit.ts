import { allCommandsOf, EXPECTED_EDITS } from './workload.js';

const count = (text, part) => text.split(part).length - 1;

/** How each command's ending reached the model: as its tool result, or as a notification. */
function deliveriesOf({ token }, blocks) {
  const use = blocks.find((block) => block.input?.command?.startsWith(`echo ${token} `));
  const result = blocks.find((block) => block.tool_use_id === use?.id)?.content ?? '';
  const direct = /You will be notified|Its notification follows/.test(result)
    ? []
    : [
        {
          text: result,
          status: /\[(\w+)[^\]]*\]$/.exec(result.replace(/\n\[(It left|kill_background).*/g, ''))?.[1] ?? 'completed',
          exitCode: /exit code (\d+)/.exec(result)?.[1] ?? 0,
        },
      ];
  const notified = blocks
    .filter(({ text }) => text?.includes(`<command>echo ${token} `))
    .map(({ text }) => ({
      text: /<summary>(.*?)<\/summary>/s.exec(text)[1],
      status: /<status>(\w+)/.exec(text)[1],
      exitCode: /<exit_code>(\d+)/.exec(text)?.[1],
    }));
  return [...direct, ...notified];
}

/** Holds what happened in a completed run's workspace against what its model and its listener were told. */
export function audit({ id, ledger, edits, transcript, heard, stored, messageWasSent }, tally) {
  const blocks = transcript.flatMap(({ content }) => content);
  const fault = (kind, detail) => tally.fault(kind, `${id}: ${detail}`);
  for (const command of allCommandsOf(id)) {
    const runs = count(ledger, `${command.token}\n`);
    const [delivery, ...again] = deliveriesOf(command, blocks);
    tally.commands += runs;
    if (runs > 1) fault('commands run twice', command.token);
    if (again.length > 0) fault('endings doubled', command.token);
    if (!delivery) fault('endings lost', command.token);
    else if (delivery.status === 'lost') tally.reportedLost++;
    else {
      const isReal =
        runs === 1 &&
        delivery.text.includes(`${command.token}-output`) &&
        Number(delivery.exitCode) === command.exitCode;
      if (delivery.status === 'skipped' ? runs > 0 : !isReal)
        fault('endings wrong', `${command.token} ${JSON.stringify(delivery)}`);
    }
  }
  if (edits !== EXPECTED_EDITS) fault('edits lost or doubled', edits);
  if (blocks.filter(({ text }) => text === 'A word from the user.').length !== Number(messageWasSent))
    fault('messages lost or doubled', '');
  if (JSON.stringify(heard) !== JSON.stringify(stored) || stored.some((event, index) => event.id !== index + 1))
    fault('event streams wrong', '');
}
