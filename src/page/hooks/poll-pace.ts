const LONGEST_PAUSE_MS = 30_000;

/** Gives the pause that follows each answer: `everyMs`, or a tenth of the time for which the answer has been the same. */
export function pollPace(everyMs: number): (answer: unknown, now: number) => number {
  let last = { text: '', since: 0 };
  return (answer, now) => {
    const text = JSON.stringify(answer);
    if (text !== last.text) last = { text, since: now };
    return Math.max(everyMs, Math.min((now - last.since) / 10, LONGEST_PAUSE_MS));
  };
}
