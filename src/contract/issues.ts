import type { z } from 'zod';
import { clip } from '../support/text.js';

type Issue = z.core.$ZodIssue;

function describe(issue: Issue): string {
  const field = (...more: PropertyKey[]): string => clip([...issue.path, ...more].join('.'), 200);
  if (issue.code === 'unrecognized_keys')
    return `unknown field ${clip(issue.keys.map((key) => field(key)).join(', '), 300)}`;
  const message = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return issue.path.length > 0 ? `${field()}: ${message}` : message;
}

/** One line that names each field at fault. */
export function describeIssues(error: { issues: Issue[] }): string {
  return error.issues.slice(0, 5).map(describe).join('; ');
}
