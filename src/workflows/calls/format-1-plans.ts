import type { Effect, Plan, PlannedCall } from '../../domain/plans.js';

/** The first release planned by a tool's name. Its histories hold such plans, so this table never changes. */
const FORMAT_1: Record<string, { shape: Plan['shape']; effect: Effect }> = {
  bash: { shape: 'start', effect: 'execute' },
  check_background: { shape: 'check', effect: 'none' },
  wait_background: { shape: 'wait', effect: 'none' },
  kill_background: { shape: 'kill', effect: 'none' },
  write_stdin: { shape: 'input', effect: 'execute' },
  read_file: { shape: 'call', effect: 'read' },
  write_file: { shape: 'call', effect: 'write' },
  edit_file: { shape: 'call', effect: 'write' },
  invalid: { shape: 'reject', effect: 'none' },
};

export function withShape(plan: PlannedCall): PlannedCall {
  return { ...FORMAT_1[plan.tool], ...plan };
}
