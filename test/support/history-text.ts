/** All of a run's histories, with their payloads decoded. */
export async function historyText(run) {
  return JSON.stringify(await run.app.client.histories(run.id), (key, value) =>
    key === 'data' ? Buffer.from(value, 'base64').toString() : value,
  );
}
