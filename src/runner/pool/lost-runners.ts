import { Catalog } from '../../store/catalog.js';
import { Placements } from '../../store/placements.js';
import type { Services } from '../../store/services.js';
import type { Reporter } from '../commands/reporter.js';

/** Long enough that a runner which comes back has renewed its lease before it is forgotten. */
const FORGET_AFTER_MS = 3_600_000;

/** Takes the runs away from each runner whose lease ended before `cutoff`, and tells their workflows to move. */
export async function moveRunsOfLostRunners(
  reporter: Reporter,
  { store, log }: Services,
  cutoff: number,
): Promise<void> {
  const placements = new Placements(store);
  for (const [runner, endedAt] of await placements.leases()) {
    if (endedAt >= cutoff) continue;
    const assignments = await placements.of(runner);
    for (const assignment of assignments) {
      const record = await new Catalog(store).find(assignment.run.id);
      if (record) await reporter.runnerLost(record.workflowId, assignment);
      await placements.unassign(assignment);
      log.warn({ runId: assignment.run.id, runner }, 'the runner is lost; the run moves');
    }
    if (assignments.length === 0 && cutoff - endedAt > FORGET_AFTER_MS) await placements.dropLease(runner);
  }
}
