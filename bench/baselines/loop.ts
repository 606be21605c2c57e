export async function loop({ callModel, runTool }, model) {
  const messages = [{ role: 'user', content: 'Go.' }];
  for (;;) {
    const content = await callModel(model, messages);
    const results = [];
    for (const block of content) if (block.type === 'tool_use') results.push(await runTool(block));
    if (results.length === 0) return;
    messages.push({ role: 'assistant', content }, { role: 'user', content: results });
  }
}
