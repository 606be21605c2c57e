import { Lifetime } from '../server/host.js';

export const showProgress = (message: string): void => console.error(`meanwhile: ${message}`);

/**
 * Runs `main` until it returns, a part fails, or a signal asks to stop; then stops all that it started, and exits.
 * `main` is given the request to stop, and is not cut short by it while it starts things.
 */
export async function runUntilStopped(
  main: (lifetime: Lifetime, stopping: Promise<void>) => Promise<void>,
): Promise<never> {
  const lifetime = new Lifetime();
  // npm repeats a signal, so later ones are ignored too.
  const stopping = new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
  try {
    await Promise.race([main(lifetime, stopping), lifetime.failed]);
  } finally {
    await lifetime.stop();
  }
  process.exit();
}
