import type { Decision, Limits } from '../contract/requests.js';
import type { Ref } from './ids.js';
import type { Ending } from './tasks.js';

export interface UserMessage {
  /** Counts up from 1, which is the prompt. */
  seq: number;
  preview: string;
  interrupt?: boolean;
  limits?: Limits;
}

export interface TaskSignal {
  incarnation: string;
  key: string;
  /** For people who read the history. */
  task: string;
}

export interface Signals {
  userMessage: UserMessage;
  /** Stops the run as it stood at that message; a later one continues it. */
  cancel: { throughMessage: number };
  approval: { id: string } & Decision;
  killTask: { id: string };
  /** The runner that held the run in that epoch is gone, or has let go of it. */
  runnerLost: { incarnation: string; epoch: number };
  taskEnded: TaskSignal & Ending;
  taskMatched: TaskSignal & { output: Ref };
  /** Sent only by a full runner: the task waits there, and later that it has started. */
  taskAdmission: TaskSignal & { started: boolean };
}
